#include "engine/ops/quantize.h"

#include "base/numbers.h"
#include "engine/ops/dispatch.h"
#include "shaders/shaders.h"

#include <assert.h>

enum { LEAST_ROTATION = 128 }; /* in columns */
enum { USUAL_THREADS = 192 };  /* per workgroup, unless one row takes more */

/* Devices allow as few as 32 subgroups to a workgroup. */
static uint32_t most_threads(const rf_graph *g) {
    return RF_MIN(512, 32 * rf_graph_target(g)->subgroup_size);
}

bool rf_can_quantize(const rf_graph *g, uint32_t cols) {
    return rf_graph_target(g)->int8_depth && cols % LEAST_ROTATION == 0 &&
           cols <= most_threads(g) * RF_PANEL;
}

static rf_operand quantize(rf_graph *g, rf_operand x, bool register_order) {
    assert(!x.int8 && rf_can_quantize(g, x.cols));
    uint32_t panels = x.cols / RF_PANEL, block = panels % 8 ? 4 : 8;
    uint32_t threads_per_row = 4 * panels / block;
    uint32_t rows_per_group = RF_MAX(1, RF_MIN(USUAL_THREADS, most_threads(g)) / threads_per_row);
    rf_operand y = rf_operand_create(g, x.rows, (panels / 2 + 1) * RF_PANEL);
    y.cols = x.cols;
    y.int8 = true;

    uint64_t threads =
        rf_round_up((uint64_t)rows_per_group * threads_per_row, rf_graph_target(g)->subgroup_size);
    rf_kernel kernel = {&rf_shader_quantize, (uint32_t)threads, {0, block, register_order}};
    rf_dispatch_groups(g, (rf_dispatch){"quantize", kernel, rf_ceil_div(x.rows, rows_per_group),
                                        .values = {x.rows, panels, x.stride, rows_per_group},
                                        .buffers = {y.at, x.at}, .bytes = 3.0 * x.rows * x.cols});
    return y;
}

rf_operand rf_quantize_inputs(rf_graph *g, rf_operand x) {
    return quantize(g, x, false);
}

rf_operand rf_quantize_weights(rf_graph *g, rf_operand weights) {
    return quantize(g, weights, rf_graph_target(g)->quad_layout);
}
