/* An operand is what matrix products read: 16-bit values, bf16 on the coop tier and else f16.
 *
 * Layout: a header, then panels of 32 columns, each holding all rows at 64 bytes a row. So a tile
 *         of any height is contiguous, and a convolution's tap is a shift by whole rows. Columns
 *         past the last are zeros. Rows past the last may be read, and hold anything.
 *         With the Hopper kernels a row's four quarters are swizzled, as their products want them
 *         in shared memory, so that a tile gets there by one flat copy.
 * Range:  f16 ends at 65504, which real activations pass. So the header holds the largest
 *         magnitude, and where that is far from 1 all values are stored times a power of two. */
layout(constant_id = 1) const bool BF16 = false;
layout(constant_id = 16) const bool HOPPER = false;

#ifdef INT8_FRAGMENTS /* see coop.glsl */
const bool INT8 = true;
#else
const bool INT8 = false;
#endif

const uint HEADER_BYTES = 256, PANEL = 32, ROW_BYTES = 64;

uint64_t panel_address(uint64_t operand, uint panel_rows, uint panel) {
    return operand + HEADER_BYTES + uint64_t(panel * panel_rows) * ROW_BYTES;
}

/* Both are indices into a panel: of a row's uvec4, and of its uvec2. */
uint quarter_at(uint row, uint quarter) {
    return row * 4 + (HOPPER ? quarter ^ row / 2 % 4 : quarter);
}

uint eighth_at(uint row, uint eighth) {
    return quarter_at(row, eighth / 2) * 2 + eighth % 2;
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

/* For a feature map, which is f16 and never scaled. A value beyond its range becomes a NaN: a Clip
 * would hide an infinity, and some drivers give the largest f16 instead. */
uint pack_features(vec2 values) {
    uvec2 too_large = uvec2(greaterThanEqual(abs(values), vec2(65520)));
    return pack_pair(values) | too_large.x * 0x7E00 | too_large.y * 0x7E000000;
}

vec2 unpack_pair(uint word) {
    return BF16 ? uintBitsToFloat(uvec2(word << 16, word & 0xFFFF0000)) : unpackHalf2x16(word);
}

vec4 unpack_four(uvec2 words) {
    return vec4(unpack_pair(words.x), unpack_pair(words.y));
}

/* Four columns from `col`, as they are stored. */
vec4 load_four(uint64_t operand, uint stride, uint row, uint col) {
    return unpack_four(UVEC2_AT(operand + HEADER_BYTES,
                                eighth_at(col / PANEL * stride + row, col % PANEL / 4)));
}

/* For the Hopper kernels, each 16 rows of a panel of weights are two left operands, one
 * per step, in the order of their registers. This is the index of one of a row's 16 words. A
 * subgroup that takes two such fragments has row 4g + 2f + u as row g + 8u of fragment f, so that a
 * lane ends up with four outputs in a row. With one fragment, that is row 2g + u, and two. */
uint word_in_register_order(uint row, uint word, uint fragments) {
    uint f = fragments == 2 ? row / 2 % 2 : row / 16 % 2, g = row / (2 * fragments) % 8;
    uint operand = row / PANEL * 4 + f * 2 + word / 8, lane = g * 4 + word % 4;
    return (operand * 32 + lane) * 4 + word / 4 % 2 * 2 + row % 2;
}
