/* Reading values in the form that a model's file holds them. The values are rf_dtype's. */
const uint DTYPE_F32 = 0, DTYPE_F16 = 1, DTYPE_BF16 = 2;

layout(constant_id = 3) const uint DTYPE = DTYPE_F32;

float stored_value(uint64_t values, uint index) {
    if (DTYPE == DTYPE_F32)
        return FLOAT_AT(values, index);
    uint bits = UINT_AT(values, index / 2) >> (index % 2 * 16);
    return DTYPE == DTYPE_BF16 ? uintBitsToFloat(bits << 16) : unpackHalf2x16(bits).x;
}
