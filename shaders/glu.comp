/* glu: a gated linear unit of two runs of columns of operands. Reference: rf_glu_ref.
 * The result begins with a copy of the operand p.before, which is whole panels wide or absent.
 * Tiling: 8 values per thread, in the order in which the result lies in memory. */
#version 460
#include "common.glsl"
#include "glu.glsl"
#include "operand.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, cols, stride; /* of the result */
    uint gate_stride, gate_first, up_stride, up_first;
    uint before_cols, before_stride;
    layout(offset = 64) uint64_t result;
    uint64_t gate, up, before;
} p;

#include "output.glsl"

layout(constant_id = 3) const uint KIND = SWIGLU;

vec4 unit(uint row, uint col) {
    if (col < p.before_cols)
        return load_four(p.before, p.before_stride, row, col) *
               power_of_two(-stored_exponent(p.before));
    col -= p.before_cols;
    vec4 gate = load_four(p.gate, p.gate_stride, row, p.gate_first + col) *
                power_of_two(-stored_exponent(p.gate));
    vec4 up = load_four(p.up, p.up_stride, row, p.up_first + col) *
              power_of_two(-stored_exponent(p.up));
    return glu(KIND, gate, up);
}

void main() {
    uint row = ITEM / 4 % p.rows, col = ITEM / 4 / p.rows * PANEL + ITEM % 4 * 8;
    if (!start_output() || col >= output_cols(p.cols))
        return;
    vec4 values[2];
    UNROLLED(i, 2)
        values[i] = col + 4 * i < p.cols ? unit(row, col + 4 * i) : vec4(0);
    UNROLLED(i, 2)
        put(row, col + 4 * i, p.stride, values[i]);
    finish_output();
}
