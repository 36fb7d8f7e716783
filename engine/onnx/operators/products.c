/* MatMul and Gemm, and the two patterns that end in a MatMul: attention and routed experts. */
#include "engine/onnx/operators/products.h"

#include "base/numbers.h"
#include "engine/onnx/operators/table.h"
#include "engine/ops/matmul.h"

enum { MAX_WINDOW_KEYS = 256 }; /* more are worth the copies that the engine's attention needs */

rf_onnx_tensor rf_onnx_product(rf_onnx_builder *b, rf_onnx_view x, rf_onnx_tensor weights,
                               int64_t taps, rf_onnx_shape shape) {
    int64_t outputs = weights.shape.dims[0];
    RF_ONNX_REQUIRE(b, outputs > 0, "a tensor is empty");
    weights = rf_onnx_reshape(b, weights, (rf_onnx_shape){2, {outputs, x.storage->cols * taps}});
    x.storage->needs_header = true;
    rf_onnx_step step = {RF_ONNX_PRODUCT,
                         {.shape = shape},
                         {x, rf_onnx_as_array(b, weights)},
                         .product = {outputs, .taps = taps}};
    return rf_onnx_defer(b, &step, RF_ONNX_F32);
}

static int64_t last_side(const rf_onnx_shape *shape) {
    return shape->dims[shape->rank - 1];
}

static rf_onnx_shape with_last_side(rf_onnx_shape shape, int64_t side) {
    shape.dims[shape.rank - 1] = side;
    return shape;
}

/* Of the last two axes. */
static rf_onnx_tensor transposed(rf_onnx_builder *b, rf_onnx_tensor x) {
    int order[RF_ONNX_MAX_RANK], rank = x.shape.rank;
    for (int i = 0; i < rank; i++)
        order[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    return rf_onnx_transpose(b, x, order);
}

/* In f32, with any batch axes. */
static rf_onnx_tensor dot_products(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_tensor y) {
    x = rf_onnx_unsqueeze(b, x, 1U << x.shape.rank);
    y = rf_onnx_unsqueeze(b, y, 1U << (y.shape.rank - 2));
    rf_onnx_shape all = rf_onnx_common_shape(b, x.shape, y.shape);
    unsigned inner = 1U << (all.rank - 2);
    x = rf_onnx_tensor_of(rf_onnx_broadcast(b, x, all), x.type);
    return rf_onnx_squeeze(b, rf_onnx_reduce(b, x, inner, RF_ONNX_DOT, y), inner);
}

/* In 16 bits, a near-tie would choose another expert. */
static bool is_router(const rf_onnx_node *node) {
    static const char *const between[] = {"Add", "Mul", "Div", "Softmax", "Reshape", "Cast"};
    for (size_t hops = 0; node && hops < 4; hops++) {
        if (rf_onnx_reader(node, "ArgMax") || rf_onnx_reader(node, "TopK"))
            return true;
        const rf_onnx_node *next = NULL;
        for (size_t i = 0; !next && i < RF_COUNT(between); i++)
            next = rf_onnx_reader(node, between[i]);
        node = next;
    }
    return false;
}

/* Both have at least two axes. */
static rf_onnx_tensor multiply(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_tensor y) {
    RF_ONNX_REQUIRE(b, last_side(&x.shape) == y.shape.dims[y.shape.rank - 2],
                    "its inputs' inner sides differ");
    bool is_constant =
        rf_onnx_phase_of(b, x) != RF_ONNX_RUN && rf_onnx_phase_of(b, y) != RF_ONNX_RUN;
    if (y.shape.rank > 2 || is_constant || !rf_onnx_is_float(x.type) || is_router(b->node) ||
        !rf_onnx_count(&x.shape) || !rf_onnx_count(&y.shape))
        return dot_products(b, x, y);
    rf_onnx_charge(b, 2 * (double)rf_onnx_count(&x.shape) * (double)y.shape.dims[1]);
    return rf_onnx_product(b, rf_onnx_as_operand(b, x, false), transposed(b, y), 1,
                           with_last_side(x.shape, y.shape.dims[1]));
}

/* All of a matrix that has the heads side by side, as [heads..., tokens, size]. */
static rf_onnx_view new_heads(rf_onnx_builder *b, rf_onnx_shape shape) {
    int tokens = shape.rank - 2;
    rf_onnx_view matrix =
        rf_onnx_new_matrix(b, shape.dims[tokens], rf_onnx_count(&shape) / shape.dims[tokens]);
    rf_onnx_view heads = rf_onnx_view_dense(matrix.storage, shape);
    for (int i = 0; i < tokens; i++)
        heads.strides[i] /= shape.dims[tokens];
    heads.strides[tokens] = matrix.strides[0];
    return heads;
}

/* The queries or the keys of pending scores, as [heads..., tokens, size]; absent if they are none.
 */
static rf_onnx_tensor factor_of(const rf_onnx_step *scores, int n) {
    rf_onnx_view x = scores->arguments[n];
    int last = x.shape.rank - 1;
    if (x.strides[last - n] && x.shape.dims[last - n] > 1)
        return (rf_onnx_tensor){0};
    if (n) {
        x.shape.dims[last - 1] = x.shape.dims[last];
        x.strides[last - 1] = x.strides[last];
    }
    x.shape.dims[last] = scores->reduce.count;
    x.strides[last] = scores->reduce.strides[n];
    return rf_onnx_tensor_of(x, RF_ONNX_F32);
}

/* What a chain multiplies by; 0 if it does anything else. */
static double scale_of(const rf_onnx_step *step) {
    double scale = 1;
    for (const rf_onnx_instruction *in = step->chain; in < step->chain + step->chain_length; in++)
        if (in->argument < 0 && in->code == RF_ONNX_MULTIPLY)
            scale *= in->number;
        else if (in->argument < 0 && in->code == RF_ONNX_DIVIDE && !in->swaps_sides)
            scale /= in->number;
        else
            return 0;
    return scale;
}

/* Gives the step its views, if q, k and v lie as shaders/onnx/window_attention.comp reads them. */
static bool attends_in_place(rf_onnx_builder *b, const rf_onnx_tensor *qkv, rf_onnx_step *step) {
    for (int i = 0; i < 3; i++) {
        rf_onnx_view *x = &step->arguments[i];
        int heads = qkv[i].shape.rank - 3;
        const int64_t *sides = qkv[i].shape.dims + heads;
        rf_onnx_shape four = {
            4, {rf_onnx_span(&qkv[i].shape, 0, heads), sides[0], sides[1], sides[2]}};
        *x = qkv[i].view;
        if (qkv[i].pending || x->storage->shift || sides[2] != RF_PANEL ||
            (i && sides[1] > MAX_WINDOW_KEYS) || !rf_onnx_view_reshape(x, &four) ||
            x->strides[3] != 1 || (x->offset | x->strides[0] | x->strides[1] | x->strides[2]) % 4 ||
            (x->strides[0] | x->strides[1] | x->strides[2]) < 0)
            return false;
    }
    const int64_t *sides = step->arguments[0].shape.dims;
    rf_onnx_view y = rf_onnx_new_matrix(b, sides[0] * sides[2], sides[1] * RF_PANEL);
    step->result = (rf_onnx_view){y.storage,
                                  step->arguments[0].shape,
                                  0,
                                  {sides[2] * y.strides[0], RF_PANEL, y.strides[0], 1}};
    return true;
}

/* For the engine's attention, each window's heads are heads of their own. */
static void copy_into_heads(rf_onnx_builder *b, const rf_onnx_tensor *qkv, rf_onnx_step *step) {
    step->kind = RF_ONNX_ATTENTION;
    step->result = new_heads(b, qkv[0].shape);
    step->result.storage->is_scaled = true;
    for (int i = 0; i < 3; i++) {
        step->arguments[i] = new_heads(b, qkv[i].shape);
        rf_onnx_store(b, qkv[i], step->arguments[i]);
    }
}

/* softmax(scores) * v in one step, if the scores are a pending MatMul that suits it. Else absent.
 */
static rf_onnx_tensor attend(rf_onnx_builder *b, rf_onnx_tensor scores, rf_onnx_tensor v) {
    rf_onnx_step product = scores.pending ? *scores.pending : (rf_onnx_step){0};
    if (product.kind != RF_ONNX_REDUCE || product.reduce.mode != RF_ONNX_DOT ||
        product.reduce.count % RF_PANEL || !(scale_of(&product) > 0) || !rf_onnx_count(&v.shape) ||
        !rf_onnx_count(&scores.shape) || !rf_onnx_reshape_step(&product, &scores.shape))
        return (rf_onnx_tensor){0};
    rf_onnx_tensor qkv[] = {factor_of(&product, 0), factor_of(&product, 1), v};
    if (!qkv[0].type || !qkv[1].type || !rf_onnx_shapes_equal(&qkv[1].shape, &v.shape))
        return (rf_onnx_tensor){0};
    rf_onnx_shape shape = rf_onnx_checked(b, qkv[0].shape);
    rf_onnx_step step = {
        RF_ONNX_WINDOW_ATTENTION,
        .attention = {rf_onnx_span(&v.shape, 0, v.shape.rank - 2), scale_of(&product)}};
    if (!attends_in_place(b, qkv, &step))
        copy_into_heads(b, qkv, &step);
    rf_onnx_charge(b, 2 * (double)rf_onnx_count(&scores.shape) * (double)product.reduce.count);
    rf_onnx_emit(b, &step);
    return rf_onnx_reshape(b, rf_onnx_tensor_of(step.result, v.type), shape);
}

/* Products that follow one choice of experts share its sorting. */
static const rf_onnx_step *route(rf_onnx_builder *b, rf_onnx_view choices, int64_t experts) {
    if (b->last_route && b->last_route->route.experts == experts &&
        rf_onnx_views_equal(choices, &b->last_choices))
        return b->last_route;
    int64_t tokens = rf_onnx_count(&choices.shape);
    int64_t tiles = (tokens + RF_MIN(experts, tokens) * (RF_EXPERT_ROWS - 1)) / RF_EXPERT_ROWS;
    rf_onnx_shape all = {1, {tokens + tiles * RF_EXPERT_ROWS + tiles}};
    rf_onnx_step step = {RF_ONNX_ROUTE,
                         rf_onnx_new_array(b, all, RF_ONNX_RUN),
                         {rf_onnx_as_array(b, rf_onnx_tensor_of(choices, RF_ONNX_I64))},
                         .route = {tokens, experts, tiles}};
    b->last_choices = choices;
    return b->last_route = rf_onnx_emit(b, &step);
}

/* Whether y is a pending Gather of whole matrices, one for each row of x. */
static bool is_routed(rf_onnx_tensor x, rf_onnx_tensor y) {
    const rf_onnx_step *s = y.pending;
    int rows = y.shape.rank - 2;
    if (!s || s->kind != RF_ONNX_LOOKUP || s->chain_length ||
        !rf_onnx_shapes_equal(&s->result.shape, &y.shape) || s->lookup.size > RF_ONNX_MAX_EXPERTS ||
        !rf_onnx_count(&y.shape) || !rf_onnx_is_float(x.type))
        return false;
    rf_onnx_shape expected = with_last_side(y.shape, y.shape.dims[rows]);
    expected.dims[rows] = 1;
    for (int i = 0; i < y.shape.rank; i++)
        if (s->arguments[i >= rows].strides[i])
            return false;
    return rf_onnx_shapes_equal(&x.shape, &expected);
}

/* Sorts the tokens by expert, so that one product serves all, and no matrix is ever gathered. */
static rf_onnx_tensor multiply_by_experts(rf_onnx_builder *b, rf_onnx_tensor x,
                                          const rf_onnx_step *gather) {
    rf_onnx_view from = gather->arguments[0], choices = gather->arguments[1];
    int rows = choices.shape.rank -= 2;
    int64_t experts = gather->lookup.size, inputs = from.shape.dims[rows],
            outputs = from.shape.dims[rows + 1];
    const rf_onnx_step *sorted = route(b, choices, experts);
    int64_t tokens = sorted->route.tokens, slots = sorted->route.tiles * RF_EXPERT_ROWS;
    rf_onnx_tensor places =
        rf_onnx_tensor_of(rf_onnx_view_slice(sorted->result, 0, 0, tokens), RF_ONNX_I64);
    rf_onnx_tensor sources =
        rf_onnx_tensor_of(rf_onnx_view_slice(sorted->result, 0, tokens, slots), RF_ONNX_I64);

    rf_onnx_view stack = {from.storage,
                          {3, {experts, outputs, inputs}},
                          from.offset,
                          {gather->lookup.stride, from.strides[rows + 1], from.strides[rows]}};
    rf_onnx_tensor weights = rf_onnx_pad_to(b, rf_onnx_tensor_of(stack, x.type), 1, RF_EXPERT_COLS);
    int64_t cols = weights.shape.dims[1];
    weights = rf_onnx_reshape(b, weights, (rf_onnx_shape){2, {experts * cols, inputs}});
    rf_onnx_tensor in_order =
        rf_onnx_gather(b, rf_onnx_reshape(b, x, (rf_onnx_shape){2, {tokens, inputs}}), 0, sources);
    rf_onnx_step step =
        *rf_onnx_product(b, rf_onnx_as_operand(b, in_order, false), weights, 1, in_order.shape)
             .pending;
    step.product.outputs = cols;
    step.arguments[RF_ONNX_EXPERTS] =
        rf_onnx_view_slice(sorted->result, 0, tokens + slots, sorted->route.tiles);
    step.result = rf_onnx_new_matrix(b, slots, cols);
    rf_onnx_emit(b, &step);
    rf_onnx_charge(b, 2 * (double)tokens * (double)inputs * (double)outputs);

    rf_onnx_tensor y = rf_onnx_tensor_of(rf_onnx_view_slice(step.result, 1, 0, outputs), x.type);
    return rf_onnx_reshape(b, rf_onnx_gather(b, y, 0, places), with_last_side(x.shape, outputs));
}

rf_onnx_tensor rf_onnx_lower_matmul(rf_onnx_builder *b) {
    rf_onnx_tensor x = rf_onnx_ranked_input(b, 0, 1, RF_ONNX_MAX_RANK),
                   y = rf_onnx_ranked_input(b, 1, 1, RF_ONNX_MAX_RANK);
    if (x.awaits_softmax) {
        rf_onnx_tensor attended = x.shape.rank > 2 ? attend(b, x, y) : (rf_onnx_tensor){0};
        if (attended.type)
            return attended;
        x = rf_onnx_softmax(b, x, 1U << (x.shape.rank - 1));
    }
    if (y.shape.rank > 2 && is_routed(x, y))
        return multiply_by_experts(b, x, y.pending);
    bool is_row = x.shape.rank == 1, is_column = y.shape.rank == 1;
    rf_onnx_tensor z =
        multiply(b, rf_onnx_unsqueeze(b, x, is_row), rf_onnx_unsqueeze(b, y, 2U * is_column));
    return rf_onnx_squeeze(b, z, (is_row + 2U * is_column) << (z.shape.rank - 2));
}

rf_onnx_tensor rf_onnx_lower_gemm(rf_onnx_builder *b) {
    rf_onnx_tensor x = rf_onnx_ranked_input(b, 0, 1, RF_ONNX_MAX_RANK),
                   y = rf_onnx_ranked_input(b, 1, 2, 2);
    bool is_row = x.shape.rank == 1;
    x = !is_row && rf_onnx_int(b, "transA", 0) ? transposed(b, x) : rf_onnx_unsqueeze(b, x, is_row);
    rf_onnx_tensor z = multiply(b, x, rf_onnx_int(b, "transB", 0) ? transposed(b, y) : y);
    double alpha = rf_onnx_float(b, "alpha", 1), beta = rf_onnx_float(b, "beta", 1);
    z = rf_onnx_squeeze(b, alpha != 1 ? rf_onnx_apply(b, z, RF_ONNX_MULTIPLY, alpha) : z, is_row);
    if (!rf_onnx_has_input(b, 2) || beta == 0)
        return z;
    rf_onnx_tensor added = rf_onnx_input(b, 2);
    return rf_onnx_combine(b, z, RF_ONNX_ADD,
                           beta != 1 ? rf_onnx_apply(b, added, RF_ONNX_MULTIPLY, beta) : added);
}
