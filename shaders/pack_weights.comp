/* pack_weights: a layer's weights, from torch's [outputs][inputs][frames][taps] to the operand
 * that gemm.glsl reads. Checked through the products that use it.
 * Layout: one row per output, and one panel per frame, 32 inputs and tap, in that order. With QUAD,
 *         each 32 rows of a panel are instead four fragments in the order of their registers.
 * Heads:  where outputs or inputs come in heads, each is padded with zeros to whole panels.
 * Tiling: four inputs of one output per thread. */
#version 460
#include "common.glsl"
#include "operand.glsl"
#include "stored.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, panels_per_tap; /* of the result */
    uint outputs, inputs, frames, taps;
    uint output_head, input_head;
    layout(offset = 64) uint64_t result;
    uint64_t values;
} p;

#include "output.glsl"

layout(constant_id = 4) const bool QUAD = false;

const uint PADDING = ~0u;

uint unpadded(uint index, uint head) {
    uint room = round_up(head, PANEL);
    return index % room < head ? index / room * head + index % room : PADDING;
}

/* Row 4g + 2f + u of 32 becomes row g + 8u of fragment f, so that a lane ends up with the sums of
 * four outputs in a row. Inputs 8t + 4h to 8t + 4h + 3 go to lane t of the quad, in step h. */
void put_in_register_order(uint panel, uint row, uint col, vec4 values) {
    uint fragment = row / PANEL * 4 + row / 2 % 2 * 2 + col / 4 % 2;
    uint lane = row % PANEL / 4 * 4 + col / 8;
    uint word = (fragment * 32 + lane) * 4 + row % 2;
    uvec2 pairs = pack_output(values);
    UINT_AT(panel_address(p.result, p.rows, panel), word) = pairs.x;
    UINT_AT(panel_address(p.result, p.rows, panel), word + 2) = pairs.y;
}

void main() {
    uint col = ITEM % 8 * 4, row = ITEM / 8 % p.rows, panel = ITEM / 8 / p.rows;
    uint tap = panel % p.taps, frame = panel / p.taps / p.panels_per_tap;
    if (!start_output() || frame >= p.frames)
        return;

    uint first_input = panel / p.taps % p.panels_per_tap * PANEL + col;
    uint to = unpadded(row, p.output_head);
    vec4 values = vec4(0);
    UNROLLED(i, 4) {
        uint from = unpadded(first_input + i, p.input_head);
        if (to != PADDING && from != PADDING)
            values[i] =
                stored_value(p.values, ((to * p.inputs + from) * p.frames + frame) * p.taps + tap);
    }
    if (QUAD)
        put_in_register_order(panel, row, col, values);
    else
        put(row, panel * PANEL + col, p.rows, values);
    finish_output();
}
