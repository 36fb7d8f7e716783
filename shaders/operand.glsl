/* An operand is what matrix products read: 16-bit values, bf16 on the coop tier and else f16.
 *
 * Layout: a header, then panels of 32 columns, each holding all rows at 64 bytes a row. So a tile
 *         of any height is contiguous, and a convolution's tap is a shift by whole rows. Columns
 *         past the last are zeros. Rows past the last may be read, and hold anything.
 * Range:  f16 ends at 65504, which real activations pass. So the header holds the largest
 *         magnitude, and where that is far from 1 all values are stored times a power of two. */
layout(constant_id = 1) const bool BF16 = false;

#ifdef INT8_FRAGMENTS /* see coop.glsl */
const bool INT8 = true;
#else
const bool INT8 = false;
#endif

const uint HEADER_BYTES = 256, PANEL = 32, ROW_BYTES = 64;

uint64_t panel_address(uint64_t operand, uint panel_rows, uint panel) {
    return operand + HEADER_BYTES + uint64_t(panel * panel_rows) * ROW_BYTES;
}

/* Stored values are the true ones times 2 to this power. */
int stored_exponent(uint64_t operand) {
    if (BF16)
        return 0;
    int peak = int(UINT_AT(operand, 0) >> 23) - 127;
    bool zero_or_infinite = peak == -127 || peak == 128;
    return zero_or_infinite || (peak >= -6 && peak < 15) ? 0 : min(13 - peak, 40);
}

float power_of_two(int exponent) {
    return intBitsToFloat((clamp(exponent, -126, 127) + 127) << 23);
}

/* Adds half a step of the 16-bit type, away from zero, so that dropping the low bits then rounds to
 * nearest. Drivers' own conversions differ in how they round, and NVIDIA's to bf16 is slow. */
uvec2 nudged_bits(vec2 values) {
    vec2 leading = uintBitsToFloat(floatBitsToUint(values) & 0xFF800000);
    return floatBitsToUint(fma(leading, vec2(BF16 ? 1.0 / 256 : 1.0 / 2048), values));
}

uint upper_halves(uvec2 bits) {
    return bits.x >> 16 | (bits.y & 0xFFFF0000);
}

uint pack_pair(vec2 values) {
    uvec2 bits = nudged_bits(values);
    return BF16 ? upper_halves(bits) : packHalf2x16(uintBitsToFloat(bits & 0xFFFFE000));
}

vec2 unpack_pair(uint word) {
    return BF16 ? uintBitsToFloat(uvec2(word << 16, word & 0xFFFF0000)) : unpackHalf2x16(word);
}

/* For the quad kernels, each 32 rows of a panel of weights are four fragments in the order of their
 * registers. This is the uvec4 that holds an eighth of a row, with that of its odd or even partner.
 * Row 4g + 2f + u becomes row g + 8u of fragment f, so that a lane ends up with the sums of four
 * outputs in a row. Eighth 2t + h goes to lane t of the quad, in step h. */
uint register_order(uint row, uint eighth) {
    uint fragment = row / PANEL * 4 + row / 2 % 2 * 2 + eighth % 2;
    return fragment * 32 + row % PANEL / 4 * 4 + eighth / 2;
}
