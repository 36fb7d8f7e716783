#include "engine/weights/element.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

/* The finite value of a sign, an exponent and a fraction. */
static double small_float(uint64_t bits, int exponent_bits, int fraction_bits) {
    int one = 1 << fraction_bits, bias = (1 << (exponent_bits - 1)) - 1;
    int fraction = (int)bits & (one - 1);
    int exponent = (int)(bits >> fraction_bits) & ((1 << exponent_bits) - 1);
    double size =
        ldexp(exponent ? one + fraction : fraction, RF_MAX(exponent, 1) - bias - fraction_bits);
    return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

/* E5M2 is the upper byte of an F16. */
static double read_f16(rf_cursor *c, size_t bytes) {
    uint64_t bits = rf_cursor_unsigned(c, bytes) << (bytes == 1 ? 8 : 0);
    return (bits & 0x7C00) == 0x7C00 ? NAN : small_float(bits, 5, 10);
}

static double read_bf16(rf_cursor *c, size_t bytes) {
    uint64_t bits = rf_cursor_unsigned(c, bytes);
    return (bits & 0x7F80) == 0x7F80 ? NAN : small_float(bits, 8, 7);
}

static double read_e4m3(rf_cursor *c, size_t bytes) {
    uint64_t bits = rf_cursor_unsigned(c, bytes);
    return (bits & 0x7F) == 0x7F ? NAN : small_float(bits, 4, 3);
}

static double read_signed(rf_cursor *c, size_t bytes) {
    return (double)rf_cursor_signed(c, bytes);
}

static double read_unsigned(rf_cursor *c, size_t bytes) {
    return (double)rf_cursor_unsigned(c, bytes);
}

static const rf_element elements[] = {
    {"F32", "FloatStorage", RF_DTYPE_F32, 4, rf_cursor_float},
    {"F16", "HalfStorage", RF_DTYPE_F16, 2, read_f16},
    {"BF16", "BFloat16Storage", RF_DTYPE_BF16, 2, read_bf16},
    {"F8_E4M3", "float8_e4m3fn", RF_DTYPE_F8_E4M3, 1, read_e4m3},
    {"F8_E5M2", "float8_e5m2", RF_DTYPE_F8_E5M2, 1, read_f16},
    {"F64", "DoubleStorage", RF_DTYPE_OTHER, 8, rf_cursor_float},
    {"BOOL", "BoolStorage", RF_DTYPE_OTHER, 1, read_unsigned},
    {"I8", "CharStorage", RF_DTYPE_OTHER, 1, read_signed},
    {"I16", "ShortStorage", RF_DTYPE_OTHER, 2, read_signed},
    {"I32", "IntStorage", RF_DTYPE_OTHER, 4, read_signed},
    {"I64", "LongStorage", RF_DTYPE_OTHER, 8, read_signed},
    {"U8", "ByteStorage", RF_DTYPE_OTHER, 1, read_unsigned},
    {"U16", "uint16", RF_DTYPE_OTHER, 2, read_unsigned},
    {"U32", "uint32", RF_DTYPE_OTHER, 4, read_unsigned},
    {"U64", "uint64", RF_DTYPE_OTHER, 8, read_unsigned},
};

const rf_element *rf_element_named(const char *name) {
    for (size_t i = 0; i < RF_COUNT(elements); i++)
        if (strcmp(elements[i].name, name) == 0)
            return &elements[i];
    return NULL;
}

const rf_element *rf_element_of_torch(rf_cursor torch_name) {
    for (size_t i = 0; i < RF_COUNT(elements); i++)
        if (rf_cursor_is(torch_name, elements[i].torch_name))
            return &elements[i];
    return NULL;
}
