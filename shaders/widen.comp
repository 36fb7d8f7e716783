/* widen: a tensor from a file's values. Reference: rf_widen_ref.
 * Tiling: one vec4 of the result per thread. */
#version 460
#include "common.glsl"
#include "stored.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, cols;
    layout(offset = 64) uint64_t result;
    uint64_t values;
} p;

void main() {
    uint row = ITEM / pitch_of(p.cols), col = ITEM % pitch_of(p.cols) * 4;
    if (row >= p.rows)
        return;
    vec4 wide;
    UNROLLED(i, 4)
        wide[i] = col + i < p.cols ? stored_value(p.values, row * p.cols + col + i) : 0;
    VEC4_AT(p.result, ITEM) = wide;
}
