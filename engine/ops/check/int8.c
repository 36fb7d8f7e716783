/* int8 products against the exact references. Each case holds what would wreck a plainer int8. */
#include "base/numbers.h"
#include "engine/ops/check/check.h"
#include "engine/ops/quantize.h"
#include "engine/ops/reference/transformer.h"

#include <math.h>
#include <string.h>

/* So a scale that is shared, or taken from another row, shows. */
static void vary_rows(float *x, uint32_t rows, uint32_t cols, int octaves) {
    for (size_t i = 0; i < (size_t)rows * cols; i++)
        x[i] = ldexpf(x[i], (int)(i / cols % 5) * octaves / 4);
}

static void scale_column(float *x, uint32_t rows, uint32_t cols, float gain) {
    for (size_t row = 0; row < rows; row++)
        x[row * cols + 37] *= gain;
}

typedef struct {
    uint32_t rows, outputs, inputs;
    float outlier; /* one input is so much larger, and its weights so much smaller */
    bool to_operand;
    bool from_rows; /* the kernel of the norms quantizes x */
} linear_case;

static void check_linear(rf_check *t, linear_case l) {
    rf_check_case(t, "int8 linear %ux%ux%u", l.rows, l.outputs, l.inputs);
    float *x = rf_check_random(t, (size_t)l.rows * l.inputs, 1);
    float *weights = rf_check_random(t, (size_t)l.outputs * l.inputs, 0.125F);
    vary_rows(x, l.rows, l.inputs, 20);
    vary_rows(weights, l.outputs, l.inputs, 1);
    scale_column(x, l.rows, l.inputs, l.outlier);
    scale_column(weights, l.outputs, l.inputs, 1 / l.outlier);
    rf_product_case c = {{l.outputs, l.inputs, .frames = 1, .taps = 1},
                         .width = l.rows,
                         .height = 1,
                         .frames = {x},
                         .weights = weights,
                         .bias = rf_check_random(t, l.outputs, 1)};
    float *want = rf_check_zeros(t, (size_t)l.rows * l.outputs);
    rf_product_ref(want, &c);

    rf_layer layer = rf_check_layer(t, weights, c.shape);
    layer.bias = rf_check_upload(t, c.bias, 1, l.outputs);
    layer.int8 = true;
    rf_tensor uploaded = rf_check_upload(t, x, l.rows, l.inputs);
    rf_operand input = l.from_rows ? rf_rows_for(t->g, uploaded, (rf_row_steps){0}, &layer)
                                   : rf_operand_of(t->g, uploaded);
    double tolerance = l.outlier > 1 ? 0.06 : 0.03;
    if (l.to_operand)
        rf_check_operand(t, rf_linear_operand(t->g, input, &layer, (rf_epilogue){0}), want,
                         tolerance);
    else
        rf_check_tensor(t, rf_linear(t->g, input, &layer), want, tolerance);
}

/* The gates and the values are columns of one operand, from `first` on. Beyond f16, it has another
 * scale than what comes before the unit. */
static void check_glu(rf_check *t, rf_glu_kind kind, uint32_t before, uint32_t first, float range) {
    enum { ROWS = 37, OUTPUTS = 64, INPUTS = 768 };
    rf_check_case(t, "int8 glu %d after %u columns, from column %u", kind, before, first);
    uint32_t cols = INPUTS - before, width = first + 2 * cols;
    float *both = rf_check_random(t, (size_t)ROWS * width, range);
    float *start = rf_check_random(t, (size_t)ROWS * INPUTS, range * range);
    float *x = rf_check_zeros(t, (size_t)ROWS * INPUTS), *next = x;
    for (size_t row = 0; row < ROWS; row++) {
        next = mempcpy(next, start + row * before, before * sizeof *next);
        const float *gates = both + row * width + first;
        for (size_t col = 0; col < cols; col++)
            *next++ = rf_glu_ref(kind, gates[col], gates[cols + col]);
    }
    rf_product_case c = {{OUTPUTS, INPUTS, .frames = 1, .taps = 1},
                         .width = ROWS,
                         .height = 1,
                         .frames = {x},
                         .weights = rf_check_random(t, (size_t)OUTPUTS * INPUTS, 0.125F)};
    float *want = rf_check_zeros(t, (size_t)ROWS * OUTPUTS);
    rf_product_ref(want, &c);

    rf_layer layer = rf_check_layer(t, c.weights, c.shape);
    layer.int8 = true;
    rf_operand y = rf_operand_of(t->g, rf_check_upload(t, both, ROWS, width));
    rf_glu_inputs inputs = {kind, {y, first}, {y, first + cols}, .cols = cols};
    if (before)
        inputs.before = rf_operand_of(t->g, rf_check_upload(t, start, ROWS, before));
    rf_check_tensor(t, rf_linear(t->g, rf_quantize_glu(t->g, &inputs), &layer), want, 0.03);
}

void rf_check_int8(rf_check *t) {
    static const linear_case cases[] = {
        {1, 33, 128, .outlier = 1},          {131, 128, 384, .outlier = 1},
        {70, 192, 512, .outlier = 64},       {45, 100, 2304, 64, .to_operand = true},
        {130, 256, 384, .outlier = 1},       {130, 256, 128, 1, .to_operand = true},
        {67, 64, 128, 1, .from_rows = true}, {21, 64, 1536, 64, .from_rows = true},
    };
    if (!rf_device_target(t->device)->int8_depth)
        return;
    for (size_t i = 0; i < RF_COUNT(cases); i++)
        check_linear(t, cases[i]);
    check_glu(t, RF_SITU_GLU, 0, 0, 4);
    check_glu(t, RF_SWIGLU, 256, 96, 0x1p16F);
    check_glu(t, RF_SWIGLU, 64, 4, 1); /* which cannot be fused */
}
