#include "engine/ops/attention.h"

#include "base/numbers.h"
#include "engine/gpu/loop.h"
#include "engine/ops/dispatch.h"
#include "engine/ops/norm.h"
#include "engine/ops/quantize.h"
#include "shaders/shaders.h"

#include <assert.h>
#include <math.h>

/* Indices into rf_kernel.constants, in the order of shaders/attention.glsl. */
enum { OUTPUT, HEAD, BIAS, TILE_ROWS, UNROLL = 10 };

enum { CHUNK = 128 };

static rf_operand transposed(rf_graph *g, rf_operand x) {
    rf_operand y = rf_operand_create(g, (uint32_t)rf_round_up(x.cols, RF_PANEL), x.rows);
    rf_dispatch_items(g, y.rows * rf_round_up(y.cols, RF_PANEL) / 16,
                      (rf_dispatch){"transpose",
                                    {&rf_shader_transpose, .constants = {RF_TO_OPERAND}},
                                    .values = {x.rows, x.cols, x.stride},
                                    .buffers = {y.at, x.at},
                                    .bytes = 4.0 * x.rows * x.cols});
    return y;
}

/* How many fragments of queries a subgroup of the quad kernel has the registers for, with their
 * sums, a panel of them and their weights. Two share each load of the keys. */
static uint32_t query_fragments(const rf_target *target) {
    const rf_product_layout *l = &target->layouts[RF_ATTENTION_PRODUCT];
    uint32_t each = l->sums.rows * l->sums.cols * CHUNK / RF_PANEL + 2 * l->x.rows * l->x.words;
    return RF_MIN(2, target->registers * 5 / 8 / each);
}

static const rf_attention_kernel *choose(const rf_target *target, uint32_t head, bool bias) {
    const rf_attention_kernel *k = target->set->attention;
    while ((k->head && (k->head != head || k->has_bias != bias)) ||
           (k->left_queries && !query_fragments(target)))
        k++;
    return k;
}

static void fit_to_layout(rf_kernel *kernel, const rf_attention_kernel *k,
                          const rf_target *target) {
    const rf_product_layout *layout = &target->layouts[RF_ATTENTION_PRODUCT];
    uint32_t height = layout->x_is_left ? layout->shape.m : layout->shape.n;
    if (layout->x_is_left)
        kernel->shader = k->left_queries;
    kernel->threads = RF_MIN(256, 8 * layout->lanes);
    kernel->constants[TILE_ROWS] =
        kernel->threads / layout->lanes * query_fragments(target) * height;
}

static rf_kernel specialize(const rf_attention_kernel *k, const rf_target *target, uint32_t head,
                            bool bias) {
    rf_kernel kernel = {
        k->shader, k->threads,
        .constants = {[OUTPUT] = RF_TO_OPERAND,
                      [HEAD] = head,
                      [BIAS] = bias,
                      [TILE_ROWS] = k->tile_rows,
                      [UNROLL] = target->software ? RF_MIN(k->unroll, 1) : k->unroll}};
    if (k->left_queries) {
        fit_to_layout(&kernel, k, target);
    } else if (!k->tile_rows) {
        enum { SUBGROUPS = 4 }; /* of 64 lanes at most, so every device has the threads */
        kernel.threads = SUBGROUPS * target->subgroup_size;
        kernel.constants[TILE_ROWS] = SUBGROUPS * target->fragment.m;
        rf_specialize_fragments(&kernel, target);
    }
    return kernel;
}

rf_operand rf_attention(rf_graph *g, rf_operand q, rf_operand k, rf_operand v,
                        rf_attention_options options) {
    uint32_t head = (uint32_t)rf_round_up(q.cols / options.heads, RF_PANEL), cols = q.cols;
    assert(k.cols == cols && v.cols == cols && v.rows == k.rows);
    assert(options.heads == 1 || options.heads * head == cols);

    const rf_target *target = rf_graph_target(g);
    bool bias = options.bias.at.id != 0;
    const rf_attention_kernel *chosen = choose(target, head, bias);
    rf_kernel kernel = specialize(chosen, target, head, bias);
    rf_tensor of_values = {0};
    if (!chosen->transposes_values) {
        v = transposed(g, v);
    } else if (options.fast && chosen->int8 && k.rows >= target->int8_attention_keys &&
               cols == options.heads * CHUNK) {
        kernel.shader = chosen->int8;
        of_values = rf_column_statistics(g, v);
        v = rf_quantize_values(g, v, of_values);
        k = rf_quantize_heads(g, k, rf_column_statistics(g, k));
        q = rf_quantize_heads(g, q, (rf_tensor){0});
    }
    rf_operand y = rf_operand_create(g, q.rows, cols);
    rf_dispatch_groups(
        g,
        (rf_dispatch){
            q.rows == k.rows ? "self-attention" : "cross-attention", kernel,
            .groups = rf_ceil_div(q.rows, kernel.constants[TILE_ROWS]) * rf_ceil_div(head, CHUNK) *
                      options.heads,
            .values = {q.rows, k.rows, q.stride, k.stride, v.stride, rf_float_bits(options.scale),
                       rf_float_bits(log2(1.0 + options.last_key_repeats)), options.heads},
            .buffers = {y.at, q.at, k.at, v.at, options.bias.at, of_values.at},
            .flop = 4.0 * q.rows * k.rows * cols});
    return y;
}

rf_tensor rf_causal_mask(rf_graph *g, uint32_t heads, uint32_t queries, uint32_t keys) {
    uint32_t distances = queries + keys - 1;
    float *row = rf_graph_host_memory(g, distances * sizeof *row);
    for (uint32_t i = queries; row && i < distances; i++)
        row[i] = -1e20F; /* finite, so that the kernels may subtract one score from another */
    rf_strides repeated = {.axes = {{heads, 0}, {distances, 1}}};
    return rf_gather(g, rf_tensor_upload(g, row, RF_DTYPE_F32, 1, distances), repeated, distances);
}

enum { SOFTMAX_LANES = 32 }; /* the tiling of shaders/softmax.comp */

/* What a query's weights add up to. At 1, those of many keys would lie below f16's normal range. */
static const double weights_sum = 0x1p14;

static rf_operand softmax(rf_graph *g, rf_tensor x, double scale) {
    rf_operand y = rf_operand_create(g, x.rows, x.cols);
    rf_dispatch_items(g, (uint64_t)x.rows * SOFTMAX_LANES,
                      (rf_dispatch){"softmax",
                                    {&rf_shader_softmax, .constants = {RF_TO_OPERAND}},
                                    .values = {x.rows, x.cols, y.stride, rf_float_bits(scale),
                                               rf_float_bits(weights_sum)},
                                    .buffers = {y.at, x.at},
                                    .bytes = 14.0 * x.rows * x.cols});
    return y;
}

rf_tensor rf_wide_attention(rf_graph *g, rf_tensor q, rf_tensor k, rf_tensor v, uint32_t scores) {
    assert(k.cols == q.cols && v.cols == q.cols && v.rows == k.rows);
    rf_axis by_key = {k.rows, rf_tensor_pitch(k)}, by_column = {k.cols, 1};
    rf_layer keys = rf_layer_from(g, k, by_key, by_column);
    rf_layer values =
        rf_layer_from(g, rf_combine(g, (rf_sum){{{1 / weights_sum, v}}}), by_column, by_key);

    uint64_t parts = rf_ceil_div((uint64_t)q.rows * k.rows, scores);
    uint32_t queries = (uint32_t)rf_ceil_div(q.rows, parts);
    rf_tensor y = rf_tensor_create(g, q.rows, q.cols);
    rf_loop loop = rf_loop_on(g);
    for (uint32_t first = 0; first < q.rows; first += queries) {
        uint32_t count = RF_MIN(queries, q.rows - first);
        if (rf_loop_skips(&loop, count))
            continue;
        rf_tensor products = rf_linear(g, rf_operand_of(g, rf_tensor_rows(q, first, count)), &keys);
        rf_convolve_into(g, rf_tensor_rows(y, first, count), softmax(g, products, 1 / sqrt(q.cols)),
                         &values, (rf_stencil){.kind = RF_POINT}, (rf_tensor){0});
    }
    return y;
}
