#include "engine/ops/product.h"

#include "base/numbers.h"
#include "engine/ops/dispatch.h"
#include "engine/ops/quantize.h"
#include "shaders/shaders.h"

#include <assert.h>

/* Indices into rf_kernel.constants, in the order of shaders/gemm.glsl. */
enum {
    OUTPUT,
    STENCIL,
    ACTIVATION,
    BIAS,
    GATE,
    RESIDUAL,
    TILE_ROWS,
    TILE_COLS,
    DOWN,
    ACROSS,
    TOGETHER
};

/* The length of a row of x, in pairs of bytes. */
static uint32_t input_pairs(const rf_layer *layer) {
    return layer->int8 ? layer->inputs / 2 : layer->inputs;
}

static void tile_plain(rf_kernel *kernel, uint32_t cols) {
    uint32_t tile_cols = 8;
    while (tile_cols < 128 && (tile_cols < 32 ? tile_cols < cols : cols % (2 * tile_cols) == 0))
        tile_cols *= 2;
    kernel->shader = &rf_shader_gemm_plain;
    kernel->constants[TILE_ROWS] = tile_cols < 64 ? 256 : 128;
    kernel->constants[TILE_COLS] = tile_cols;
    kernel->threads = kernel->constants[TILE_ROWS] * tile_cols / 64;
}

static void tile_coop(rf_kernel *kernel, const rf_target *target, const rf_layer *layer) {
    uint32_t cols = layer->outputs;
    uint32_t down = target->subgroup_size < 16 ? 2 : 4, across = cols > target->fragment.n ? 2 : 1;
    uint32_t subgroups_across = cols % 64 == 0 ? 2 : 1;
    kernel->shader =
        layer->int8 ? &rf_shader_gemm_coop_int8
                    : rf_shader_for(target, &rf_shader_gemm_coop_f16, &rf_shader_gemm_coop_bf16);
    kernel->threads = 4 * target->subgroup_size;
    kernel->constants[DOWN] = down;
    kernel->constants[ACROSS] = across;
    kernel->constants[TILE_ROWS] = 4 / subgroups_across * down * target->fragment.m;
    kernel->constants[TILE_COLS] = subgroups_across * across * target->fragment.n;
    rf_target fragments = *target;
    if (layer->int8)
        fragments.fragment.k = target->int8_depth;
    rf_kernel_set_fragments(kernel, &fragments);
}

/* Sides are in fragments of 16. A subgroup's tile is as large as its registers allow, since loads
 * are the limit. */
typedef struct {
    uint32_t down, across, subgroups_down, subgroups_across, together;
} quad_tile;

static quad_tile choose_quad_tile(const rf_layer *layer) {
    static const quad_tile tiles[] = {
        {4, 4, 2, 2, 2}, {2, 6, 2, 2, 3}, {2, 6, 4, 1, 3}, {4, 4, 4, 1, 2}, {4, 2, 4, 1, 1}};
    if (layer->int8)
        return (quad_tile){8, 2, 1, 4, 2};
    const quad_tile *tile = tiles;
    while (rf_round_up(layer->outputs, RF_PANEL) % (16UL * tile->subgroups_across * tile->across))
        tile++;
    return *tile;
}

static void tile_quad(rf_kernel *kernel, const rf_target *target, const rf_layer *layer) {
    quad_tile tile = choose_quad_tile(layer);
    uint64_t slices = rf_ceil_div(input_pairs(layer), RF_PANEL) * layer->taps;
    kernel->shader =
        layer->int8 ? &rf_shader_gemm_quad_int8
                    : rf_shader_for(target, &rf_shader_gemm_quad_f16, &rf_shader_gemm_quad_bf16);
    kernel->threads = tile.subgroups_down * tile.subgroups_across * target->subgroup_size;
    kernel->constants[DOWN] = tile.down;
    kernel->constants[ACROSS] = tile.across;
    kernel->constants[TOGETHER] = slices % tile.together ? 1 : tile.together;
    kernel->constants[TILE_ROWS] = 16 * tile.subgroups_down * tile.down;
    kernel->constants[TILE_COLS] = 16 * tile.subgroups_across * tile.across;
}

typedef struct {
    uint32_t output;
    rf_buffer at;
    uint32_t stride;
} destination;

static destination to_tensor(rf_tensor y) {
    return (destination){RF_TO_TENSOR, y.at, rf_tensor_pitch(y) / 4};
}

static rf_kernel choose_kernel(const rf_target *target, const rf_layer *layer, rf_stencil stencil,
                               rf_epilogue epilogue, uint32_t output) {
    rf_kernel kernel = {.constants = {[OUTPUT] = output,
                                      [STENCIL] = stencil.kind,
                                      [ACTIVATION] = epilogue.activation,
                                      [BIAS] = layer->bias.at.id != 0,
                                      [GATE] = epilogue.gate.at.id != 0,
                                      [RESIDUAL] = epilogue.residual.at.id != 0}};
    if (target->quad_layout)
        tile_quad(&kernel, target, layer);
    else if (target->tier == RF_TIER_PLAIN)
        tile_plain(&kernel, layer->outputs);
    else
        tile_coop(&kernel, target, layer);
    return kernel;
}

static uint32_t result_rows(rf_operand x) {
    return x.width ? x.width * x.height : x.rows;
}

static void multiply(rf_graph *g, const rf_operand *frames, const rf_layer *layer,
                     rf_stencil stencil, rf_epilogue epilogue, destination to) {
    rf_operand x = frames[layer->frames - 1];
    assert(x.cols == layer->inputs && x.int8 == layer->int8 &&
           (x.width != 0) == (stencil.kind != RF_POINT));
    uint32_t line = x.width + 1, rows = x.width ? x.height * line : x.rows;
    uint32_t gate_pitch = epilogue.gate.rows > 1 ? rf_tensor_pitch(epilogue.gate) / 4 : 0;

    rf_operand weights = rf_layer_weights(g, layer);
    rf_dispatch d = {
        layer->frames * layer->taps > 1 ? "convolution" : "linear",
        choose_kernel(rf_graph_target(g), layer, stencil, epilogue, to.output),
        .values = {rows, layer->outputs, input_pairs(layer), layer->frames, x.stride,
                   weights.stride, to.stride, line, gate_pitch, epilogue.split, stencil.corner},
        .buffers = {to.at, weights.at, layer->bias.at, epilogue.gate.at, epilogue.residual.at}};
    rf_buffer *frame_buffers = d.buffers + RF_KERNEL_BUFFERS - 3;
    for (uint32_t i = 0; i < layer->frames; i++) {
        frame_buffers[i] = frames[i].at;
        if (frames[i].at.id)
            d.flop += 2.0 * result_rows(x) * layer->outputs * layer->inputs * layer->taps;
    }
    /* An operand's padding has to be written too. */
    uint64_t cols = rf_round_up(layer->outputs, to.output == RF_TO_OPERAND ? RF_PANEL : 4);
    d.groups = rf_ceil_div(rows, d.kernel.constants[TILE_ROWS]) *
               rf_ceil_div(cols, d.kernel.constants[TILE_COLS]);
    rf_dispatch_groups(g, d);
}

rf_tensor rf_convolve(rf_graph *g, const rf_operand *frames, const rf_layer *layer,
                      rf_epilogue epilogue) {
    rf_tensor y = rf_tensor_create(g, result_rows(frames[layer->frames - 1]), layer->outputs);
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
    return layer->int8 && !x.int8 ? rf_quantize_inputs(g, x) : x;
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
