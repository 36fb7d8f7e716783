#include "engine/ops/layer.h"

#include "base/numbers.h"
#include "engine/ops/dispatch.h"
#include "shaders/shaders.h"

static uint32_t padded(uint32_t count, uint32_t head) {
    return head ? count / head * (uint32_t)rf_round_up(head, RF_PANEL) : count;
}

rf_layer rf_layer_pack(rf_graph *g, const void *values, rf_dtype dtype, rf_layer_shape shape) {
    rf_layer layer = {.outputs = padded(shape.outputs, shape.output_head),
                      .inputs = padded(shape.inputs, shape.input_head),
                      .frames = shape.frames,
                      .taps = shape.taps};
    uint32_t rows = (uint32_t)rf_round_up(layer.outputs, RF_PANEL);
    uint32_t panels_per_tap = (uint32_t)rf_ceil_div(layer.inputs, RF_PANEL);
    layer.weights =
        rf_operand_create(g, rows, shape.frames * panels_per_tap * shape.taps * RF_PANEL);

    uint64_t bytes =
        (uint64_t)shape.outputs * shape.inputs * shape.frames * shape.taps * rf_dtype_size(dtype);
    rf_buffer stored = rf_graph_buffer(g, bytes);
    rf_graph_upload(g, stored, values, bytes);
    rf_dispatch_items(
        g, (uint64_t)rows * layer.weights.cols / 4,
        (rf_dispatch){"pack weights",
                      {&rf_shader_pack_weights,
                       .constants = {RF_TO_OPERAND, dtype, rf_graph_target(g)->quad_layout}},
                      .values = {rows, panels_per_tap, shape.outputs, shape.inputs, shape.frames,
                                 shape.taps, shape.output_head ? shape.output_head : shape.outputs,
                                 shape.input_head ? shape.input_head : shape.inputs},
                      .buffers = {layer.weights.at, stored},
                      .bytes = 2.0 * (double)bytes});
    return layer;
}
