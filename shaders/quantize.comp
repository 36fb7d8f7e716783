/* quantize: an operand as int8. Checked through the products that use it.
 *   result = round(rotate(x) / scale)
 * Layout:   as an operand's, with 64 columns to a panel, in an order of this kernel's own. One more
 *           panel holds each row's f32 scale. With FRAGMENTS, panels are in register order.
 * Forms:    with GATED, x is followed by a gated linear unit, as in glu.comp. It may be absent then.
 * Tiling:   four threads per block of a row, and p.rows_per_group whole rows per workgroup.
 * Requires: panels that BLOCK divides; subgroups of at least 4. */
#version 460
#define PRODUCT INT8_PRODUCT
#include "common.glsl"
#include "glu.glsl"
#include "operand.glsl"
#include "quad_layout.glsl"
#include "rotation.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, panels, stride; /* of x, with its unit */
    uint rows_per_group;
    uint x_panels; /* whole blocks */
    uint gate_stride, gate_panel, up_stride, up_panel;
    layout(offset = 64) uint64_t result;
    uint64_t x, gate, up;
} p;

layout(constant_id = 3) const uint FRAGMENTS = 0;
layout(constant_id = 4) const bool GATED = false;
layout(constant_id = 5) const uint KIND = SWIGLU;

shared uint peaks[THREADS / 4];

uint weights_word(uint row, uint word) {
    return HOPPER ? word_in_register_order(row, word, FRAGMENTS) : packed_word(row, word);
}

/* Returns what the values must be multiplied by. */
float load(uint row, uint first_panel, uint quarter) {
    if (!GATED || first_panel < p.x_panels) {
        load_block(p.x, p.stride, row, first_panel, quarter);
        return power_of_two(-stored_exponent(p.x));
    }
    float gate_scale = power_of_two(-stored_exponent(p.gate));
    float up_scale = power_of_two(-stored_exponent(p.up));
    UNROLLED(i, BLOCK) {
        uint panel = first_panel - p.x_panels + i, at = quarter_at(row, quarter);
        uvec4 gate = UVEC4_AT(panel_address(p.gate, p.gate_stride, p.gate_panel + panel), at);
        uvec4 up = UVEC4_AT(panel_address(p.up, p.up_stride, p.up_panel + panel), at);
        values[2 * i] = glu(KIND, unpack_four(gate.xy) * gate_scale, unpack_four(up.xy) * up_scale);
        values[2 * i + 1] =
            glu(KIND, unpack_four(gate.zw) * gate_scale, unpack_four(up.zw) * up_scale);
    }
    return 1;
}

void store(uint row, uint first_panel, uint quarter, float peak) {
    UNROLLED(i, BLOCK / 2) {
        uint64_t address = panel_address(p.result, p.stride, first_panel / 2 + i);
        uvec4 words = int8_words(i, peak);
        if (FRAGMENTS != 0)
            UNROLLED(j, 4)
                UINT_AT(address, weights_word(row, quarter * 4 + j)) = words[j];
        else
            UVEC4_AT(address, quarter_at(row, quarter)) = words;
    }
}

void main() {
    uint quarter = THREAD % 4, within = THREAD / 4 % p.rows_per_group;
    uint row = last_first(GROUP, ceil_div(p.rows, p.rows_per_group)) * p.rows_per_group + within;
    uint first_panel = THREAD / 4 / p.rows_per_group * BLOCK;
    bool exists = row < p.rows && first_panel < p.panels;

    if (quarter == 0)
        peaks[THREAD / 4] = 0;
    float unscale = load(min(row, p.rows - 1), min(first_panel, p.panels - BLOCK), quarter);
    if (GATED && !BF16) /* a row has one scale */
        UNROLLED(i, HELD)
            values[i] *= unscale;
    rotate(quarter);
    uint bits = peak_bits();
    barrier();
    if (exists && quarter == 0)
        atomicMax(peaks[within], bits);
    barrier();
    if (!exists)
        return;

    float peak = uintBitsToFloat(peaks[within]);
    store(row, first_panel, quarter, peak);
    if (first_panel == 0 && quarter == 0)
        FLOAT_AT(panel_address(p.result, p.stride, p.panels / 2), row) =
            int8_scale(peak) * (GATED ? 1 : unscale);
}
