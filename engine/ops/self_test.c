#include "engine/ops/self_test.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "engine/ops/noise.h"
#include "engine/ops/quantize.h"
#include "engine/ops/reference/reference.h"

#include <math.h>

/* The rows end inside a tile. The widths are the demo model's, whose kernels these share. */
enum { SIDE = 9, ROWS = SIDE * SIDE, WIDTH = 128, CHANNELS = 32 };
enum { MOST_ROWS = 150, MOST_OUTPUTS = 256, POOL = 80 << 10, APART = 1024 };

typedef struct {
    const char *name;
    enum { LINEAR, CONVOLUTION, ATTENTION, FEATURES, EXPERTS } op;
    uint32_t rows, outputs, frames;
    bool eight_bit, biased;
    bool extra; /* only a set with a shader per tile size has another kernel for it */
} test_case;

static const test_case cases[] = {
    {"a linear layer", LINEAR, ROWS, WIDTH, .frames = 1},
    {"a convolution", CONVOLUTION, ROWS, CHANNELS, .frames = 3},
    {"attention", ATTENTION, ROWS, WIDTH, .frames = 1},
    {"int8 products", LINEAR, ROWS, WIDTH, 1, .eight_bit = true},
    {"a wide linear layer", LINEAR, ROWS, 256, 1, .extra = true},
    {"a tall linear layer", LINEAR, MOST_ROWS, 256, 1, .extra = true},
    {"wide int8 products", LINEAR, MOST_ROWS, 256, 1, .eight_bit = true, .extra = true},
    {"a convolution to 192 channels", CONVOLUTION, ROWS, 192, 1, .extra = true},
    {"a convolution to 128 channels", CONVOLUTION, ROWS, 128, 1, .extra = true},
    {"attention with a bias", ATTENTION, ROWS, WIDTH, 1, .biased = true, .extra = true},
    {"8-bit attention", ATTENTION, ROWS, WIDTH, 1, .eight_bit = true, .extra = true},
    {"a feature map", FEATURES, ROWS, CHANNELS, 1, .extra = true},
    {"a wide and tall feature map", FEATURES, 16 * SIDE, WIDTH, 1, .extra = true},
    {"a product by experts", EXPERTS, MOST_ROWS, WIDTH, 1, .extra = true},
};

/* Of the largest value. Rounding stays below half of it. */
static double tolerance_of(const test_case *t) {
    return t->op == ATTENTION && t->eight_bit ? 0.1 : 0.02;
}

typedef struct {
    rf_graph *g;
    float pool[POOL]; /* every input is a stretch of it */
    float want[MOST_ROWS * MOST_OUTPUTS], got[MOST_ROWS * MOST_OUTPUTS];
} state;

/* Multiples of 1/16 below 8, which every tier holds exactly. */
static void fill_pool(state *s) {
    rf_noise_fill(s->pool, POOL, 1);
    for (size_t i = 0; i < POOL; i++)
        s->pool[i] = roundf(s->pool[i] * 16) / 16;
}

static const float *input(const state *s, size_t number) {
    return s->pool + number * APART;
}

static rf_tensor upload(state *s, const float *values, uint32_t rows, uint32_t cols) {
    return rf_tensor_upload(s->g, values, RF_DTYPE_F32, rows, cols);
}

static rf_layer layer_of(state *s, const rf_product_case *c) {
    rf_layer_shape shape = c->shape;
    rf_weight weight = {.dtype = RF_DTYPE_F32, .data = c->weights};
    rf_row_choice all = {shape.outputs, .cols = shape.inputs * shape.frames * shape.taps};
    rf_layer layer = rf_layer_of(rf_stored_upload(s->g, &weight, all), shape);
    layer.bias = rf_tensor_upload(s->g, c->bias, RF_DTYPE_F32, 1, shape.outputs);
    return layer;
}

static rf_tensor project(state *s, rf_operand x, const float *same_x, uint32_t outputs, bool int8) {
    rf_product_case c = {{outputs, WIDTH, .frames = 1, .taps = 1},
                         .width = x.rows,
                         .height = 1,
                         .frames = {same_x},
                         .weights = input(s, 3),
                         .bias = input(s, 4),
                         .residual = outputs > WIDTH ? input(s, 5) : NULL};
    rf_product_ref(s->want, &c);
    rf_layer layer = layer_of(s, &c);
    layer.int8 = int8;
    rf_epilogue epilogue = {0};
    if (c.residual)
        epilogue =
            (rf_epilogue){.residual = upload(s, c.residual, x.rows, outputs), .in_place = true};
    return rf_linear_then(s->g, x, &layer, epilogue);
}

static rf_operand image_of(state *s, const float *values, uint32_t rows, uint32_t channels) {
    rf_bands image = rf_bands_of(upload(s, values, rows, channels), SIDE);
    return rf_image(s->g, &image, 0, (rf_row_steps){0});
}

static rf_tensor convolve(state *s, const test_case *t) {
    rf_product_case c = {{t->outputs, CHANNELS, t->frames, .taps = 9},
                         .width = SIDE,
                         .height = SIDE,
                         .frames = {input(s, 0), input(s, 1), input(s, 2)},
                         .weights = input(s, 3),
                         .bias = input(s, 4)};
    rf_product_ref(s->want, &c);
    rf_operand frames[RF_COUNT(c.frames)];
    for (size_t i = 0; i < t->frames; i++)
        frames[i] = image_of(s, c.frames[i], t->rows, CHANNELS);
    rf_layer layer = layer_of(s, &c);
    return rf_convolve(s->g, frames, &layer, (rf_epilogue){0});
}

/* With both residuals and slopes. A second convolution reads the result. */
static rf_tensor convolve_features(state *s, const test_case *t) {
    rf_product_case c = {{t->outputs, CHANNELS, .frames = 1, .taps = 9},
                         .width = SIDE,
                         .height = t->rows / SIDE,
                         .frames = {input(s, 0)},
                         .weights = input(s, 3),
                         .bias = input(s, 4)};
    const float *slopes = input(s, 1), *first = input(s, 5), *second = input(s, 6);
    float *features = s->got; /* which is free until the run */
    rf_product_ref(features, &c);
    for (size_t i = 0; i < (size_t)t->rows * t->outputs; i++) {
        features[i] += 16 * first[i] - 8 * second[i];
        features[i] *= features[i] > 0 ? 1 : slopes[i % t->outputs];
    }
    rf_layer layer = layer_of(s, &c);
    rf_operand y = image_of(s, input(s, 2), t->rows, t->outputs); /* for its border */
    rf_feature_epilogue epilogue = {
        upload(s, slopes, 1, t->outputs),
        {image_of(s, first, t->rows, t->outputs).at, image_of(s, second, t->rows, t->outputs).at},
        .residual_weights = {16, -8}};
    rf_convolve_features(s->g, y, image_of(s, c.frames[0], t->rows, CHANNELS), &layer, epilogue);

    c.shape = (rf_layer_shape){CHANNELS, t->outputs, .frames = 1, .taps = 9};
    c.frames[0] = features;
    rf_product_ref(s->want, &c);
    layer = layer_of(s, &c);
    return rf_convolve(s->g, &y, &layer, (rf_epilogue){0});
}

/* The first tile of rows takes the second of two experts, and the rest take the first. */
static rf_tensor multiply_by_experts(state *s, const test_case *t) {
    static const float experts[] = {1, 0};
    const float *x = input(s, 0), *weights = input(s, 6);
    rf_product_case c = {{WIDTH, WIDTH, .frames = 1, .taps = 1},
                         .width = t->rows,
                         .height = 1,
                         .frames = {x},
                         .weights = weights,
                         .bias = input(s, 4)};
    rf_product_ref(s->got, &c);
    c.width = RF_EXPERT_ROWS;
    c.weights += (size_t)WIDTH * WIDTH;
    rf_product_ref(s->got, &c);

    c.shape.outputs *= RF_COUNT(experts);
    c.weights = weights;
    rf_layer layer = layer_of(s, &c);
    rf_operand y = rf_operand_of(s->g, upload(s, x, t->rows, WIDTH)); /* for its header */
    rf_convolve_features(
        s->g, y, rf_operand_of(s->g, upload(s, x, t->rows, WIDTH)), &layer,
        (rf_feature_epilogue){.experts = upload(s, experts, 1, RF_COUNT(experts)).at});
    return project(s, y, s->got, WIDTH, false);
}

/* Only a product can read its result. */
static rf_tensor attend(state *s, const test_case *t) {
    uint32_t heads = t->biased ? 2 : 1;
    rf_attention_case c = {ROWS,
                           ROWS,
                           heads,
                           WIDTH / heads,
                           input(s, 0),
                           input(s, 1),
                           input(s, 2),
                           1 / sqrtf(WIDTH),
                           .bias = t->biased ? input(s, 5) : NULL};
    float *mixed = s->got; /* which is free until the run */
    rf_attention_ref(mixed, &c);
    rf_operand queries = rf_operand_of(s->g, upload(s, c.q, ROWS, WIDTH));
    rf_operand k = rf_operand_of(s->g, upload(s, c.k, ROWS, WIDTH));
    rf_operand v = rf_operand_of(s->g, upload(s, c.v, ROWS, WIDTH));
    rf_attention_options options = {c.heads, c.scale, .fast = t->eight_bit};
    if (c.bias)
        options.bias = upload(s, c.bias, heads, 2 * ROWS - 1);
    return project(s, rf_attention(s->g, queries, k, v, options), mixed, WIDTH, false);
}

static bool compare(const state *s, size_t count, double tolerance, rf_error *err) {
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabsf(s->want[i]));
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(s->got[i] - s->want[i]) <= tolerance * largest))
            return rf_fail(err, RF_FATAL, "the device gives %g where %g is right", s->got[i],
                           s->want[i]);
    return true;
}

static rf_tensor record(state *s, const test_case *t) {
    if (t->op == CONVOLUTION)
        return convolve(s, t);
    if (t->op == FEATURES)
        return convolve_features(s, t);
    if (t->op == EXPERTS)
        return multiply_by_experts(s, t);
    if (t->op == ATTENTION)
        return attend(s, t);
    rf_operand x = rf_operand_of(s->g, upload(s, input(s, 0), t->rows, WIDTH));
    return project(s, x, input(s, 0), t->outputs, t->eight_bit);
}

static bool check(state *s, const test_case *t, rf_error *err) {
    if (t->eight_bit && !rf_can_quantize(s->g, WIDTH))
        return true;
    const rf_kernel_set *set = rf_graph_target(s->g)->set;
    if (t->op == FEATURES || t->op == EXPERTS)
        rf_graph_swap_set(s->g, rf_kernel_set_in_f16(set));
    rf_tensor y = record(s, t);
    rf_graph_swap_set(s->g, set);
    rf_tensor_download(s->g, s->got, y);
    return (rf_graph_run(s->g, (rf_watch){0}, err) &&
            compare(s, (size_t)y.rows * y.cols, tolerance_of(t), err)) ||
           rf_wrap(err, "the known-answer test of %s failed", t->name);
}

static bool check_cases(rf_device *device, bool with_extras, rf_error *err) {
    state *s = rf_calloc(1, sizeof *s, err);
    if (!s)
        return false;
    fill_pool(s);
    rf_target *target = rf_device_target(device), usual = *target;
    target->int8_attention_keys = 0; /* so that small inputs reach the kernels of large ones */
    target->multiprocessors = 1;     /* and so that one block takes several tiles */
    s->g = rf_graph_create(device, err);
    bool ok = s->g != NULL;
    if (ok)
        rf_graph_guard(s->g); /* or the last test's answers could stand in for missing ones */
    for (size_t i = 0; ok && i < RF_COUNT(cases); i++)
        ok = (cases[i].extra && !with_extras) || check(s, &cases[i], err);
    *target = usual;
    rf_graph_destroy(s->g);
    free(s);
    rf_device_take_peak(device);
    rf_device_take_busy_seconds(device);
    return ok;
}

bool rf_device_self_test(rf_device *device, rf_error *err) {
    return check_cases(device, rf_device_kernel_set(device)->linear.fixed_tilings != NULL, err);
}

bool rf_device_self_test_all(rf_device *device, rf_error *err) {
    return check_cases(device, true, err);
}
