/* pack_weights: a layer's weights, from torch's [outputs][inputs][frames][taps] to the operand
 * that gemm.glsl reads. A tensor with a row per output, if there is one, is added to them in f32.
 * Checked through the products that use it.
 * Layout: one row per output, and one panel per frame, 32 inputs and tap, in that order. With
 *         FRAGMENTS, a panel is in the register order of operand.glsl or quad_layout.glsl.
 * Heads:  where outputs or inputs come in heads, each is padded with zeros to whole panels.
 * Tiling: four inputs of two outputs per thread, in each of SPAN panels. So a workgroup reads whole
 *         blocks of 64 rows of a linear layer, and writes 4 KiB in one piece to each panel. */
#version 460
#define PRODUCT GEMM_PRODUCT
#include "common.glsl"
#include "operand.glsl"
#include "quad_layout.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, panels_per_tap; /* of the result */
    uint inputs, frames, taps, stored_cols;
    uint output_head, input_head;
    layout(offset = 64) uint64_t result;
    uint64_t values, scales, delta;
} p;

#include "output.glsl"
#include "stored.glsl"

layout(constant_id = 5) const uint FRAGMENTS = 0;
/* The inputs of an output lie side by side, in fours, with no padding between them. */
layout(constant_id = 6) const bool CONTIGUOUS = false;

const uint SPAN = 8, PADDING = ~0u;

uint unpadded(uint index, uint head) {
    uint room = round_up(head, PANEL);
    return index % room < head ? index / room * head + index % room : PADDING;
}

vec4 contiguous_weights(uint to, uint from) {
    if (from >= p.inputs)
        return vec4(0);
    uint index = to * p.inputs + from;
    return stored_four(to, index) + (p.delta != 0 ? VEC4_AT(p.delta, index / 4) : vec4(0));
}

vec4 scattered_weights(uint to, uint panel, uint col) {
    uint tap = panel % p.taps, frame = panel / p.taps / p.panels_per_tap;
    vec4 values = vec4(0);
    [[dont_unroll]] for (uint i = 0; i < 4; i++) {
        uint from = unpadded(panel / p.taps % p.panels_per_tap * PANEL + col + i, p.input_head);
        if (from == PADDING)
            break;
        uint at = (from * p.frames + frame) * p.taps + tap;
        values[i] = stored_value(to * p.stored_cols + at);
        if (p.delta != 0)
            values[i] += FLOAT_AT(p.delta, to * round_up(p.stored_cols, 4) + at);
    }
    return values;
}

/* One f16 in eight lies halfway between two bf16s. Rounding all those away from zero, as pack_pair
 * does, would make each layer a little too strong, and a deep network adds that up. */
vec4 with_ties_to_even(vec4 weights) {
    if (!BF16 || DTYPE > F16)
        return weights;
    uvec4 bits = floatBitsToUint(weights);
    return uintBitsToFloat(bits - uvec4(equal(bits & 0x1FFFF, uvec4(0x8000))));
}

vec4 weights_of(uint to, uint panel, uint col) {
    if (to == PADDING)
        return vec4(0);
    return with_ties_to_even(CONTIGUOUS ? contiguous_weights(to, panel * PANEL + col)
                                        : scattered_weights(to, panel, col));
}

/* An eighth of two rows. */
void put_in_register_order(uint panel, uint row, uint eighth, uvec4 words) {
    uint64_t address = panel_address(p.result, p.rows, panel);
    if (HOPPER) {
        UVEC2_AT(address, word_in_register_order(row, 2 * eighth, FRAGMENTS) / 2) = words.xz;
        UVEC2_AT(address, word_in_register_order(row, 2 * eighth + 1, FRAGMENTS) / 2) = words.yw;
    } else if (packed_word(1, 0) == 1 && packed_word(0, 1) == 2) {
        UVEC4_AT(address, packed_word(row, 2 * eighth) / 4) = words.xzyw;
    } else {
        UNROLLED(i, 4)
            UINT_AT(address, packed_word(row, 2 * eighth) + packed_word(i / 2, i % 2)) = words[i];
    }
}

void main() {
    uint col = ITEM % 8 * 4, row = ITEM / 8 * 2 % p.rows, first = ITEM / 8 * 2 / p.rows * SPAN;
    uint end = min(first + SPAN, p.frames * p.panels_per_tap * p.taps);
    if (!start_output())
        return;

    uvec2 to = uvec2(unpadded(row, p.output_head), unpadded(row + 1, p.output_head));
    [[dont_unroll]] for (uint panel = first; panel < end; panel++) {
        vec4 even = weights_of(to.x, panel, col), odd = weights_of(to.y, panel, col);
        if (FRAGMENTS != 0) {
            put_in_register_order(panel, row, col / 4, uvec4(pack_output(even), pack_output(odd)));
        } else {
            put(row, panel * PANEL + col, p.rows, even);
            put(row + 1, panel * PANEL + col, p.rows, odd);
        }
    }
    finish_output();
}
