/* quantize: an operand as int8. Checked through the products that use it.
 *   result = round(rotate(x) / scale)
 * Layout:   as an operand's, with 64 columns to a panel, in an order of this kernel's own. One more
 *           panel holds each row's f32 scale. With FRAGMENTS, panels are in register order.
 * Tiling:   four threads per block of a row, and p.rows_per_group whole rows per workgroup.
 * Requires: panels that BLOCK divides; subgroups of at least 4. */
#version 460
#define PRODUCT INT8_PRODUCT
#include "common.glsl"
#include "operand.glsl"
#include "quad_layout.glsl"
#include "rotation.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, panels, stride; /* of x */
    uint rows_per_group;
    layout(offset = 64) uint64_t result;
    uint64_t x;
} p;

layout(constant_id = 3) const uint FRAGMENTS = 0;

shared uint peaks[THREADS / 4];

uint weights_word(uint row, uint word) {
    return HOPPER ? word_in_register_order(row, word, FRAGMENTS) : packed_word(row, word);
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
    load_block(p.x, p.stride, min(row, p.rows - 1), min(first_panel, p.panels - BLOCK), quarter);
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
            int8_scale(peak) * power_of_two(-stored_exponent(p.x));
}
