#include "engine/ops/matmul.h"

#include "base/numbers.h"
#include "engine/ops/dispatch.h"
#include "engine/ops/quantize.h"
#include "shaders/shaders.h"

#include <assert.h>

enum { VALUES_PER_THREAD = 8, SPAN = 8 }; /* the tiling of shaders/pack_weights.comp */

static uint32_t padded(uint32_t count, uint32_t head) {
    return head ? count / head * (uint32_t)rf_round_up(head, RF_PANEL) : count;
}

rf_layer rf_layer_of(rf_stored stored, rf_layer_shape shape) {
    return (rf_layer){.outputs = padded(shape.outputs, shape.output_head),
                      .inputs = padded(shape.inputs, shape.input_head),
                      .frames = shape.frames,
                      .taps = shape.taps,
                      .unpacked = {stored, .shape = shape}};
}

static rf_kernel packing_kernel(const rf_graph *g, const rf_layer *layer) {
    rf_stored stored = layer->unpacked.stored;
    bool contiguous = stored.cols % 4 == 0 && layer->frames * layer->taps == 1 &&
                      layer->inputs == layer->unpacked.shape.inputs;
    return (rf_kernel){
        &rf_shader_pack_weights,
        .constants = {
            RF_TO_OPERAND, stored.dtype, rf_dtypes[stored.dtype].block_bytes,
            layer->int8 ? 0 : rf_weight_fragments(rf_graph_target(g), layer->outputs, layer->taps),
            contiguous}};
}

/* Absent if it adds nothing. */
static rf_tensor expand_delta(rf_graph *g, const rf_delta *delta, rf_stored stored) {
    rf_tensor absent = {0};
    if (!delta->expand)
        return absent;
    return delta->expand(g, delta,
                         delta->reads_base ? rf_stored_widen(g, stored, stored.cols) : absent);
}

rf_operand rf_layer_weights(rf_graph *g, const rf_layer *layer) {
    if (layer->weights.rows)
        return layer->weights;
    rf_stored stored = layer->unpacked.stored;
    rf_layer_shape s = layer->unpacked.shape;
    uint32_t rows = (uint32_t)rf_round_up(layer->outputs, RF_PANEL);
    uint32_t panels_per_tap = (uint32_t)rf_ceil_div(layer->inputs, RF_PANEL);
    uint32_t panels = s.frames * panels_per_tap * s.taps;

    rf_tensor delta = expand_delta(g, &layer->unpacked.delta, stored);
    rf_operand weights = rf_operand_create(g, rows, panels * RF_PANEL);
    double bytes =
        (double)rf_stored_bytes(stored) + 2.0 * rows * weights.cols + 4.0 * delta.rows * delta.cols;
    rf_dispatch_items(
        g, rf_ceil_div(panels, SPAN) * rows * RF_PANEL / VALUES_PER_THREAD,
        (rf_dispatch){"pack weights", packing_kernel(g, layer),
                      .values = {rows, panels_per_tap, s.inputs, s.frames, s.taps, stored.cols,
                                 s.output_head ? s.output_head : s.outputs,
                                 s.input_head ? s.input_head : s.inputs},
                      .buffers = {weights.at, stored.at, stored.scales, delta.at}, .bytes = bytes});
    return layer->int8 ? rf_quantize(g, weights, rf_weight_fragments(rf_graph_target(g), rows, 1))
                       : weights;
}

rf_layer rf_layer_from(rf_graph *g, rf_tensor x, rf_axis outputs, rf_axis inputs) {
    rf_strides view = {.axes = {outputs, inputs}};
    rf_tensor unpadded = rf_gather(g, x, view, outputs.size * inputs.size);
    rf_stored stored = {unpadded.at, .dtype = RF_DTYPE_F32, outputs.size, inputs.size};
    rf_layer layer =
        rf_layer_of(stored, (rf_layer_shape){stored.rows, stored.cols, .frames = 1, .taps = 1});
    layer.weights = rf_layer_weights(g, &layer);
    return layer;
}

/* The length of a row of x, in pairs of bytes. */
static uint32_t input_pairs(const rf_layer *layer) {
    return layer->int8 ? layer->inputs / 2 : layer->inputs;
}

typedef struct {
    uint32_t output;
    rf_gpu_buffer at;
    uint32_t stride;
} destination;

static destination to_tensor(rf_tensor y) {
    return (destination){RF_TO_TENSOR, y.at, rf_tensor_pitch(y) / 4};
}

static uint32_t result_rows(rf_operand x) {
    return x.width ? x.width * x.height : x.rows;
}

/* All but its tiling. */
static rf_dispatch product(rf_graph *g, const rf_operand *frames, const rf_layer *layer,
                           rf_stencil stencil, rf_epilogue epilogue, destination to) {
    rf_operand x = frames[layer->frames - 1];
    assert(x.cols == layer->inputs && x.int8 == layer->int8 &&
           (x.width != 0) == (stencil.kind != RF_POINT));
    uint32_t line = x.width + 1, rows = x.width ? x.height * line : x.rows;
    uint32_t gate_pitch = epilogue.gate.rows > 1 ? rf_tensor_pitch(epilogue.gate) / 4 : 0;

    rf_operand weights = rf_layer_weights(g, layer);
    rf_dispatch d = {
        layer->frames * layer->taps > 1 ? "convolution" : "linear",
        {.constants = {[RF_GEMM_OUTPUT] = to.output,
                       [RF_GEMM_STENCIL] = stencil.kind,
                       [RF_GEMM_ACTIVATION] = epilogue.activation,
                       [RF_GEMM_BIAS] = layer->bias.at.id != 0,
                       [RF_GEMM_GATE] = epilogue.gate.at.id != 0,
                       [RF_GEMM_RESIDUAL] = epilogue.residual.at.id != 0}},
        .values = {rows, layer->outputs, input_pairs(layer), layer->frames, x.stride,
                   weights.stride, to.stride, line, gate_pitch, epilogue.split, stencil.corner},
        .buffers = {to.at, weights.at, layer->bias.at, epilogue.gate.at, epilogue.residual.at}};
    rf_gpu_buffer *frame_buffers = d.buffers + RF_KERNEL_BUFFERS - 3;
    for (uint32_t i = 0; i < layer->frames; i++) {
        frame_buffers[i] = frames[i].at;
        if (frames[i].at.id)
            d.flop += 2.0 * result_rows(x) * layer->outputs * layer->inputs * layer->taps;
    }
    return d;
}

static void multiply(rf_graph *g, const rf_operand *frames, const rf_layer *layer,
                     rf_stencil stencil, rf_epilogue epilogue, destination to) {
    rf_dispatch d = product(g, frames, layer, stencil, epilogue, to);
    rf_tile_gemm(&d, rf_graph_target(g), layer->int8);
    rf_dispatch_groups(g, d);
}

void rf_convolve_features(rf_graph *g, rf_operand y, rf_operand x, const rf_layer *layer,
                          rf_feature_epilogue epilogue) {
    enum {
        RESIDUAL_WEIGHTS = 11,
        SECOND_RESIDUAL = 6,
        EXPERTS
    }; /* as shaders/gemm.glsl has them */
    assert(rf_graph_target(g)->set->operand_type == RF_DTYPE_F16 && layer->frames == 1 &&
           !layer->int8);
    rf_layer one = *layer;
    one.weights = rf_layer_weights(g, layer);
    one.outputs = y.cols;
    rf_stencil stencil = {.kind = layer->taps == 9   ? RF_SQUARE
                                  : layer->taps == 4 ? RF_DOUBLING
                                                     : RF_POINT};
    rf_dispatch d =
        product(g, &x, &one, stencil,
                (rf_epilogue){.gate = epilogue.slopes, .residual.at = epilogue.residuals[0]},
                (destination){RF_TO_FEATURES, y.at, y.stride});
    for (size_t i = 0; i < RF_COUNT(epilogue.residuals); i++)
        d.values[RESIDUAL_WEIGHTS + i] = rf_float_bits(epilogue.residual_weights[i]);
    d.buffers[SECOND_RESIDUAL] = epilogue.residuals[1];
    d.buffers[EXPERTS] = epilogue.experts;

    rf_target target = *rf_graph_target(g);
    if (epilogue.experts.id) /* of the tilings, only the first is sure to divide RF_EXPERT_ROWS */
        target.untuned_tiling = 0;
    rf_tile_gemm(&d, &target, false);
    if (epilogue.experts.id)
        d.retile = NULL;
    rf_dispatch_groups(g, d);
}

rf_tensor rf_convolve(rf_graph *g, const rf_operand *frames, const rf_layer *layer,
                      rf_epilogue epilogue) {
    rf_tensor y = epilogue.in_place && rf_graph_target(g)->set->sums_in_place
                      ? epilogue.residual
                      : rf_tensor_create(g, result_rows(frames[layer->frames - 1]), layer->outputs);
    rf_stencil stencil = {.kind = layer->taps == 9 ? RF_SQUARE : RF_POINT};
    multiply(g, frames, layer, stencil, epilogue, to_tensor(y));
    return y;
}

void rf_convolve_into(rf_graph *g, rf_tensor y, rf_operand x, const rf_layer *layer,
                      rf_stencil stencil, rf_tensor residual) {
    assert(layer->frames == 1);
    multiply(g, &x, layer, stencil, (rf_epilogue){.residual = residual}, to_tensor(y));
}

rf_operand rf_input_for(rf_graph *g, rf_operand x, const rf_layer *layer) {
    return layer->int8 && !x.int8 ? rf_quantize(g, x, 0) : x;
}

rf_tensor rf_linear_then(rf_graph *g, rf_operand x, const rf_layer *layer, rf_epilogue epilogue) {
    assert(layer->frames == 1);
    x = rf_input_for(g, x, layer);
    return rf_convolve(g, &x, layer, epilogue);
}

rf_tensor rf_linear(rf_graph *g, rf_operand x, const rf_layer *layer) {
    return rf_linear_then(g, x, layer, (rf_epilogue){0});
}

rf_operand rf_linear_operand(rf_graph *g, rf_operand x, const rf_layer *layer,
                             rf_epilogue epilogue) {
    assert(layer->frames == 1);
    x = rf_input_for(g, x, layer);
    rf_operand y = rf_operand_create(g, x.rows, layer->outputs);
    multiply(g, &x, layer, (rf_stencil){.kind = RF_POINT}, epilogue,
             (destination){RF_TO_OPERAND, y.at, y.stride});
    return y;
}
