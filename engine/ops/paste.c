#include "engine/ops/paste.h"

#include "engine/ops/dispatch.h"
#include "shaders/shaders.h"

#include <assert.h>

static uint64_t floats_in(rf_tensor x) {
    return (uint64_t)x.rows * rf_tensor_pitch(x);
}

rf_tensor rf_zeros(rf_graph *g, uint32_t rows, uint32_t cols) {
    rf_tensor y = rf_tensor_create(g, rows, cols);
    rf_graph_clear(g, y.at, floats_in(y) * sizeof(float));
    return y;
}

rf_tensor rf_lasting_zeros(rf_graph *g, uint32_t rows, uint32_t cols) {
    rf_tensor y = rf_zeros(g, rows, cols);
    rf_graph_settle(g, y.at);
    rf_graph_keep(g, y.at);
    return y;
}

rf_tensor rf_lasting_copy(rf_graph *g, rf_tensor x) {
    rf_tensor y = rf_lasting_zeros(g, x.rows, x.cols);
    rf_overwrite(g, y, x);
    return y;
}

void rf_paste(rf_graph *g, rf_tensor into, uint32_t first, uint32_t stride, rf_tensor x) {
    assert(first + (uint64_t)(x.rows - 1) * stride + x.cols <= floats_in(into));
    rf_dispatch_items(g, floats_in(x),
                      (rf_dispatch){"paste", .kernel.shader = &rf_shader_paste,
                                    .values = {x.rows, x.cols, first, stride},
                                    .buffers = {into.at, x.at},
                                    .bytes = 8.0 * (double)floats_in(x)});
}

void rf_overwrite(rf_graph *g, rf_tensor into, rf_tensor x) {
    assert(into.rows == x.rows && into.cols == x.cols);
    rf_paste(g, into, 0, rf_tensor_pitch(into), x);
}
