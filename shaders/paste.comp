/* paste: copies the rows of x, without their padding, to evenly spaced places in another tensor.
 * Tiling: one value of x per thread. */
#version 460
#include "common.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, cols; /* of x */
    uint first, stride;
    layout(offset = 64) uint64_t into;
    uint64_t x;
} p;

void main() {
    uint row = ITEM / round_up(p.cols, 4), col = ITEM % round_up(p.cols, 4);
    if (row < p.rows && col < p.cols)
        FLOAT_AT(p.into, p.first + row * p.stride + col) = FLOAT_AT(p.x, ITEM);
}
