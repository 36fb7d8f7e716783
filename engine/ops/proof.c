#include "engine/ops/proof.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "engine/ops/quantize.h"
#include "engine/ops/reference.h"
#include "engine/sample/noise.h"

#include <math.h>

/* The rows end inside a tile. The widths are the demo model's, whose kernels these share. */
enum { SIDE = 9, ROWS = SIDE * SIDE, WIDTH = 128, CHANNELS = 32, POOL = 1 << 15, APART = 1024 };

/* Of the largest value. Rounding to bf16 stays below a quarter of it. */
static const double tolerance = 0.02;

typedef struct {
    rf_graph *g;
    float pool[POOL]; /* every input is a stretch of it */
    float want[ROWS * WIDTH], got[ROWS * WIDTH];
} bench;

/* Multiples of 1/16 below 8, which every tier holds exactly. */
static void fill_pool(bench *b) {
    rf_noise_fill(b->pool, POOL, 1);
    for (size_t i = 0; i < POOL; i++)
        b->pool[i] = roundf(b->pool[i] * 16) / 16;
}

static const float *input(const bench *b, size_t number) {
    return b->pool + number * APART;
}

static rf_tensor upload(bench *b, const float *values, uint32_t cols) {
    return rf_tensor_upload(b->g, values, RF_DTYPE_F32, ROWS, cols);
}

static rf_layer layer_of(bench *b, const rf_product_case *c) {
    rf_layer_shape s = c->shape;
    rf_weight weight = {.dtype = RF_DTYPE_F32, .data = c->weights};
    rf_row_choice all = {s.outputs, .cols = s.inputs * s.frames * s.taps};
    rf_layer layer = rf_layer_of(rf_stored_upload(b->g, &weight, all), s);
    layer.bias = rf_tensor_upload(b->g, c->bias, RF_DTYPE_F32, 1, s.outputs);
    return layer;
}

static rf_tensor project(bench *b, rf_operand x, const float *same_x, bool int8) {
    rf_product_case c = {{WIDTH, WIDTH, .frames = 1, .taps = 1},
                         .width = ROWS,
                         .height = 1,
                         .frames = {same_x},
                         .weights = input(b, 3),
                         .bias = input(b, 4)};
    rf_product_ref(b->want, &c);
    rf_layer layer = layer_of(b, &c);
    layer.int8 = int8;
    return rf_linear(b->g, x, &layer);
}

static rf_tensor multiply(bench *b) {
    return project(b, rf_operand_of(b->g, upload(b, input(b, 0), WIDTH)), input(b, 0), false);
}

static rf_tensor multiply_in_int8(bench *b) {
    return project(b, rf_operand_of(b->g, upload(b, input(b, 0), WIDTH)), input(b, 0), true);
}

static rf_tensor convolve(bench *b) {
    rf_product_case c = {{CHANNELS, CHANNELS, .frames = 3, .taps = 9},
                         .width = SIDE,
                         .height = SIDE,
                         .frames = {input(b, 0), input(b, 1), input(b, 2)},
                         .weights = input(b, 3),
                         .bias = input(b, 4)};
    rf_product_ref(b->want, &c);
    rf_operand frames[RF_COUNT(c.frames)];
    for (size_t i = 0; i < RF_COUNT(frames); i++) {
        rf_bands image = rf_bands_of(upload(b, c.frames[i], CHANNELS), SIDE);
        frames[i] = rf_image(b->g, &image, 0, (rf_row_steps){0});
    }
    rf_layer layer = layer_of(b, &c);
    return rf_convolve(b->g, frames, &layer, (rf_epilogue){0});
}

/* Only a product can read its result. */
static rf_tensor attend(bench *b) {
    rf_attention_case c = {ROWS,        ROWS,        1,           WIDTH,
                           input(b, 0), input(b, 1), input(b, 2), .scale = 1.0F / WIDTH};
    float *mixed = b->got; /* which is free until the run */
    rf_attention_ref(mixed, &c);
    rf_operand q = rf_operand_of(b->g, upload(b, c.q, WIDTH));
    rf_operand k = rf_operand_of(b->g, upload(b, c.k, WIDTH));
    rf_attention_options options = {c.heads, .scale = c.scale};
    return project(b, rf_attention(b->g, q, k, upload(b, c.v, WIDTH), options), mixed, false);
}

static bool compare(const bench *b, size_t count, rf_error *err) {
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabsf(b->want[i]));
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(b->got[i] - b->want[i]) <= tolerance * largest))
            return rf_fail(err, RF_FATAL, "the device gives %g where %g is right", b->got[i],
                           b->want[i]);
    return true;
}

static bool check(bench *b, rf_tensor (*record)(bench *b), const char *name, rf_error *err) {
    rf_tensor y = record(b);
    rf_tensor_download(b->g, b->got, y);
    return (rf_graph_run(b->g, (rf_watch){0}, err) && compare(b, (size_t)y.rows * y.cols, err)) ||
           rf_wrap(err, "the known-answer test of %s failed", name);
}

bool rf_device_prove(rf_device *device, rf_error *err) {
    bench *b = rf_calloc(1, sizeof *b, err);
    if (!b)
        return false;
    fill_pool(b);
    b->g = rf_graph_create(device, err);
    if (b->g)
        rf_graph_guard(b->g); /* or the last test's answers could stand in for missing ones */
    bool ok = b->g && check(b, multiply, "a linear layer", err) &&
              check(b, convolve, "a convolution", err) && check(b, attend, "attention", err) &&
              (!rf_can_quantize(b->g, WIDTH) || check(b, multiply_in_int8, "int8 products", err));
    rf_graph_destroy(b->g);
    free(b);
    rf_device_take_peak(device);
    rf_device_take_busy_seconds(device);
    return ok;
}
