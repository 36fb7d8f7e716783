/* pixels: bytes from rows of red, green and blue in [-1, 1]. Reference: rf_pixels_ref.
 * The fourth byte is 255 if all three were finite and else 0, since clamping would hide a NaN.
 * Tiling: one pixel per thread. */
#version 460
#include "common.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint count;
    layout(offset = 64) uint64_t result;
    uint64_t x;
} p;

void main() {
    if (ITEM >= p.count)
        return;
    vec3 colour = VEC4_AT(p.x, ITEM).rgb;
    bool finite = all(lessThan(floatBitsToUint(colour) & 0x7FFFFFFF, uvec3(0x7F800000)));
    UINT_AT(p.result, ITEM) = finite ? packUnorm4x8(vec4(colour * 0.5 + 0.5, 1)) : 0;
}
