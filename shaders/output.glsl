/* Writing a kernel's result to p.result, as a tensor or as an operand.
 *
 * An f16 operand takes two dispatches. The first stores values unscaled and finds their peak. The
 * second, marked redo, ends at once unless that peak calls for scaling, and else stores them again.
 * A kernel calls start_output first, and finish_output from every thread that wrote. A feature map
 * is an operand that is never scaled, so it takes one dispatch and its header is left alone. */
layout(constant_id = 2) const uint OUTPUT = 0; /* see engine/ops/dispatch.h */

const bool TO_OPERAND = OUTPUT != 0, TO_FEATURES = OUTPUT == 2;

layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer PeakRef {
    uint bits;
};

float output_scale = 1, output_peak = 0;

/* False, for the whole dispatch, if there is nothing to do. */
bool start_output() {
    if (!TO_OPERAND || BF16 || !p.dispatch.redo)
        return true;
    output_scale = power_of_two(stored_exponent(p.result));
    return output_scale != 1;
}

uvec2 pack_output(vec4 values) {
    if (TO_FEATURES)
        return uvec2(pack_features(values.xy), pack_features(values.zw));
    if (!BF16) {
        vec2 larger = max(abs(values.xy), abs(values.zw));
        output_peak = max(output_peak, max(larger.x, larger.y));
        values *= output_scale;
    }
    return uvec2(pack_pair(values.xy), pack_pair(values.zw));
}

/* How many columns a kernel must write, padding included. */
uint output_cols(uint cols) {
    return round_up(cols, TO_OPERAND ? PANEL : 4);
}

/* Four columns from `col`. `stride` is an operand's rows per panel, or a tensor's pitch. */
void put(uint row, uint col, uint stride, vec4 values) {
    if (TO_OPERAND)
        UVEC2_AT(p.result + HEADER_BYTES, eighth_at(col / PANEL * stride + row, col % PANEL / 4)) =
            pack_output(values);
    else
        VEC4_AT(p.result, row * stride + col / 4) = values;
}

void finish_output() {
    if (!TO_OPERAND || TO_FEATURES || BF16 || p.dispatch.redo)
        return;
    uint bits = floatBitsToUint(output_peak);
    if (bits > PeakRef(p.result).bits) /* most threads can skip the atomic */
        atomicMax(PeakRef(p.result).bits, bits);
}
