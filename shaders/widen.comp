/* widen: a tensor from a file's values. Reference: rf_widen_ref.
 * Tiling: one value of the result per thread. */
#version 460
#include "common.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, cols, stored_cols;
    layout(offset = 64) uint64_t result;
    uint64_t values, scales;
} p;

#include "stored.glsl"

void main() {
    uint row = ITEM / round_up(p.cols, 4), col = ITEM % round_up(p.cols, 4);
    if (row < p.rows)
        FLOAT_AT(p.result, ITEM) = col < p.cols ? stored_value(row * p.cols + col) : 0;
}
