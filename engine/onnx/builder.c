#include "engine/onnx/builder.h"

#include "base/numbers.h"
#include "engine/onnx/launch.h"
#include "engine/onnx/reference.h"

#include <stdarg.h>
#include <stdio.h>

/* Values read: by a step that is folded, and by all of them. */
static const double max_step_folding = 0x1p12, max_folding = 0x1p22;
static const double max_step_reads = 0x1p42;

void rf_onnx_refuse(rf_onnx_builder *b, const char *format, ...) {
    char reason[sizeof b->err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    rf_fail(b->err, RF_INVALID, "%s", reason);
    longjmp(b->refused, 1);
}

void *rf_onnx_take(rf_onnx_builder *b, size_t count, size_t size) {
    void *memory = rf_arena_take(&b->program->arena, count, size, b->err);
    if (!memory)
        longjmp(b->refused, 1);
    return memory;
}

rf_onnx_shape rf_onnx_checked(rf_onnx_builder *b, rf_onnx_shape shape) {
    RF_ONNX_REQUIRE(b, rf_onnx_shape_is_valid(&shape), "a shape is out of range");
    return shape;
}

static rf_onnx_storage *new_storage(rf_onnx_builder *b, rf_onnx_phase phase, double bytes) {
    RF_ONNX_REQUIRE(b, bytes < 0x1p32, "too large: one tensor would take %.1f GiB, the limit is 4",
                    bytes / (double)RF_GIB);
    rf_onnx_storage *s = rf_onnx_take(b, 1, sizeof *s);
    *s = (rf_onnx_storage){b->program->storage_count++, phase, .whole = s};
    return s;
}

static rf_onnx_view array_without_data(rf_onnx_builder *b, rf_onnx_shape shape,
                                       rf_onnx_phase phase) {
    shape = rf_onnx_checked(b, shape);
    rf_onnx_storage *s = new_storage(b, phase, (double)rf_onnx_count(&shape) * sizeof(float));
    s->count = rf_onnx_count(&shape);
    return rf_onnx_view_dense(s, shape);
}

rf_onnx_view rf_onnx_new_array(rf_onnx_builder *b, rf_onnx_shape shape, rf_onnx_phase phase) {
    rf_onnx_view view = array_without_data(b, shape, phase);
    if (phase == RF_ONNX_FOLDED) {
        view.storage->type = RF_ONNX_F64;
        view.storage->data = rf_onnx_take(b, (size_t)view.storage->count, sizeof(double));
    }
    return view;
}

rf_onnx_view rf_onnx_new_matrix(rf_onnx_builder *b, int64_t rows, int64_t cols) {
    RF_ONNX_REQUIRE(b, rows > 0 && cols > 0, "a tensor is empty");
    rf_onnx_storage *s =
        new_storage(b, RF_ONNX_RUN, 2.0 * (double)rows * (double)rf_round_up((uint64_t)cols, 32));
    s->rows = (uint32_t)rows;
    s->cols = (uint32_t)cols;
    for (s->shift = 2; (int64_t)1 << s->shift < cols;)
        s->shift++;
    return rf_onnx_view_operand(s);
}

rf_onnx_view rf_onnx_new_image(rf_onnx_builder *b, int64_t channels, int64_t height,
                               int64_t width) {
    enum { HEADER_ROWS = 4 }; /* each panel ends in so many zeros that they can head the next */
    RF_ONNX_REQUIRE(b, height > 0 && width > 0, "a tensor is empty");
    rf_onnx_storage *s =
        rf_onnx_new_matrix(b, (height + 2) * (width + 1) + 1 + HEADER_ROWS, channels).storage;
    s->width = (uint32_t)width;
    s->height = (uint32_t)height;
    return rf_onnx_view_operand(s);
}

rf_onnx_tensor rf_onnx_tensor_of(rf_onnx_view view, rf_onnx_type type) {
    return (rf_onnx_tensor){type, view.shape, .view = view};
}

rf_onnx_tensor rf_onnx_from_constant(rf_onnx_builder *b, const rf_onnx_constant *constant) {
    rf_onnx_view view = array_without_data(b, constant->shape, RF_ONNX_FOLDED);
    view.storage->type = constant->stored_type;
    view.storage->data = constant->data;
    return rf_onnx_tensor_of(view, constant->type);
}

rf_onnx_tensor rf_onnx_new_constant(rf_onnx_builder *b, rf_onnx_shape shape, rf_onnx_type type,
                                    double **values) {
    rf_onnx_view view = rf_onnx_new_array(b, shape, RF_ONNX_FOLDED);
    *values = (double *)view.storage->data;
    return rf_onnx_tensor_of(view, type);
}

void rf_onnx_charge(rf_onnx_builder *b, double flop) {
    b->uses[b->node->use].flop += flop;
    b->program->report.flop += flop;
}

static rf_onnx_step *copy_step(rf_onnx_builder *b, const rf_onnx_step *step) {
    rf_onnx_step *copy = rf_onnx_take(b, 1, sizeof *copy);
    *copy = *step;
    return copy;
}

rf_onnx_tensor rf_onnx_defer(rf_onnx_builder *b, const rf_onnx_step *step, rf_onnx_type type) {
    return (rf_onnx_tensor){type, rf_onnx_checked(b, step->result.shape),
                            .pending = copy_step(b, step)};
}

static double reads_of(const rf_onnx_step *step) {
    return (double)rf_onnx_count(&step->result.shape) * rf_onnx_reads(step);
}

const rf_onnx_step *rf_onnx_emit(rf_onnx_builder *b, const rf_onnx_step *step) {
    RF_ONNX_REQUIRE(b, reads_of(step) <= max_step_reads, "too large: it would read %.0e values",
                    reads_of(step));
    if (!rf_onnx_count(&step->result.shape))
        return NULL;
    if (step->result.storage->phase == RF_ONNX_FOLDED) {
        b->folded_work += reads_of(step);
        rf_onnx_evaluate(step, NULL, (double *)step->result.storage->data);
        return NULL;
    }
    rf_onnx_step *copy = *b->end = copy_step(b, step);
    b->end = &copy->next;
    b->program->step_count++;
    return copy;
}

static rf_onnx_step copy_of(rf_onnx_view x) {
    return (rf_onnx_step){RF_ONNX_COPY, {.shape = x.shape}, {x}, .argument_count = 1};
}

rf_onnx_phase rf_onnx_phase_of(const rf_onnx_builder *b, rf_onnx_tensor x) {
    rf_onnx_step step = x.pending ? *x.pending : copy_of(x.view);
    bool is_small = reads_of(&step) <= max_step_folding && b->folded_work < max_folding;
    rf_onnx_phase phase = is_small ? RF_ONNX_FOLDED : RF_ONNX_LOADED;
    for (int i = 0; i < RF_ONNX_ARGUMENTS; i++)
        if (step.arguments[i].storage)
            phase = RF_MAX(phase, step.arguments[i].storage->phase);
    return phase;
}

bool rf_onnx_reshape_step(rf_onnx_step *step, const rf_onnx_shape *shape) {
    rf_onnx_step reshaped = *step;
    reshaped.result.shape = *shape;
    for (int i = 0; i < step->argument_count; i++)
        if (!rf_onnx_view_reshape(&reshaped.arguments[i], shape))
            return false;
    *step = reshaped;
    return true;
}

static bool try_to_store(rf_onnx_builder *b, rf_onnx_step step, rf_onnx_view to) {
    if (!rf_onnx_view_reshape(&to, &step.result.shape) && !rf_onnx_reshape_step(&step, &to.shape))
        return false;
    step.result = to;
    if (rf_onnx_count(&to.shape) &&
        !rf_onnx_lay_out(&step, &(rf_onnx_launch){0}, &(rf_onnx_table){0}))
        return false;
    rf_onnx_emit(b, &step);
    return true;
}

static void store_step(rf_onnx_builder *b, rf_onnx_step step, rf_onnx_view to) {
    RF_ONNX_REQUIRE(b, try_to_store(b, step, to), "it moves over %d axes at once",
                    RF_ONNX_LAUNCH_AXES);
}

static bool is_product(rf_onnx_tensor x) {
    return x.pending && x.pending->kind == RF_ONNX_PRODUCT;
}

/* f32 rows, one for each that the kernel writes. */
static rf_onnx_view product_array(rf_onnx_builder *b, const rf_onnx_step *step) {
    const rf_onnx_storage *x = step->arguments[RF_ONNX_INPUT].storage;
    int64_t outputs = step->product.outputs, pitch = (int64_t)rf_round_up((uint64_t)outputs, 4);
    rf_onnx_view y = rf_onnx_new_array(b, (rf_onnx_shape){2, {x->rows, pitch}}, RF_ONNX_RUN);
    if (!x->width)
        return rf_onnx_view_slice(y, 1, 0, outputs);
    bool has_border = step->product.taps == 1;
    int64_t line = (x->width + has_border) * pitch;
    return (rf_onnx_view){y.storage,
                          {4, {1, outputs, x->height, x->width}},
                          has_border ? line + pitch : 0,
                          {0, 1, line, pitch}};
}

static rf_onnx_view finish_product(rf_onnx_builder *b, rf_onnx_tensor y, bool to_operand) {
    rf_onnx_step step = *y.pending;
    rf_onnx_storage *x = step.arguments[RF_ONNX_INPUT].storage;
    x->needs_border |= step.product.taps > 1;
    if (!to_operand && step.product.taps != 4 && !step.arguments[RF_ONNX_SLOPES].storage &&
        !step.arguments[RF_ONNX_RESIDUALS].storage)
        step.result = product_array(b, &step);
    else if (x->width)
        step.result = rf_onnx_new_image(b, step.product.outputs, x->height, x->width);
    else
        step.result = rf_onnx_new_matrix(b, x->rows, step.product.outputs);
    rf_onnx_emit(b, &step);
    rf_onnx_view_reshape(&step.result, &y.shape);
    return step.result;
}

/* A result keeps its channels side by side if they come so. */
static bool try_channels_last(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_view *array) {
    const rf_onnx_view *from = &x.pending->arguments[0];
    const int64_t *dims = x.shape.dims;
    if (x.shape.rank != 4 || dims[1] < 8 || !rf_onnx_shapes_equal(&from->shape, &x.shape) ||
        from->strides[1] != 1)
        return false;
    rf_onnx_shape stored = {4, {dims[0], dims[2], dims[3], dims[1]}};
    *array = rf_onnx_view_transpose(rf_onnx_view_dense(array->storage, stored),
                                    (const int[]){0, 3, 1, 2});
    store_step(b, *x.pending, *array);
    return true;
}

rf_onnx_view rf_onnx_view_of(rf_onnx_builder *b, rf_onnx_tensor x) {
    if (!x.pending)
        return x.view;
    if (is_product(x))
        return finish_product(b, x, false);
    rf_onnx_view array = rf_onnx_new_array(b, x.shape, rf_onnx_phase_of(b, x));
    if (!try_channels_last(b, x, &array))
        store_step(b, *x.pending, array);
    return array;
}

rf_onnx_tensor rf_onnx_settle(rf_onnx_builder *b, rf_onnx_tensor x) {
    return rf_onnx_tensor_of(rf_onnx_view_of(b, x), x.type);
}

void rf_onnx_store(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_view to) {
    if (x.pending && !is_product(x) && try_to_store(b, *x.pending, to))
        return;
    rf_onnx_step copy = copy_of(rf_onnx_view_of(b, x));
    if (try_to_store(b, copy, to))
        return;
    rf_onnx_view between = rf_onnx_new_array(b, to.shape, to.storage->phase);
    store_step(b, copy, between);
    store_step(b, copy_of(between), to);
}

static bool is_input(const rf_onnx_builder *b, const rf_onnx_storage *s) {
    return s->id < b->program->input_count; /* theirs are made first */
}

rf_onnx_view rf_onnx_as_array(rf_onnx_builder *b, rf_onnx_tensor x) {
    rf_onnx_view array = rf_onnx_view_dense(x.view.storage, x.shape);
    /* What a caller passes in has no padding. */
    if (x.pending || is_input(b, x.view.storage) || !rf_onnx_views_equal(x.view, &array) ||
        rf_onnx_count(&x.shape) != x.view.storage->count) {
        array = rf_onnx_new_array(b, x.shape, rf_onnx_phase_of(b, x));
        rf_onnx_store(b, x, array);
    }
    array.storage->is_padded = true;
    return array;
}

static bool is_all_of_operand(rf_onnx_tensor x, bool of_image) {
    if (x.pending || !x.view.storage->shift || (x.view.storage->width != 0) != of_image)
        return false;
    rf_onnx_view all = rf_onnx_view_operand(x.view.storage);
    return rf_onnx_views_equal(x.view, &all) &&
           (of_image ? rf_onnx_shapes_equal(&x.shape, &all.shape)
                     : x.shape.dims[x.shape.rank - 1] == all.shape.dims[1]);
}

bool rf_onnx_is_image(rf_onnx_tensor x) {
    return is_all_of_operand(x, true);
}

rf_onnx_view rf_onnx_as_operand(rf_onnx_builder *b, rf_onnx_tensor x, bool as_image) {
    if (is_product(x) && (x.pending->arguments[RF_ONNX_INPUT].storage->width != 0) == as_image)
        return rf_onnx_view_operand(finish_product(b, x, true).storage);
    if (is_all_of_operand(x, as_image))
        return rf_onnx_view_operand(x.view.storage);
    const int64_t *dims = x.shape.dims;
    int last = x.shape.rank - 1;
    rf_onnx_view operand = as_image
                               ? rf_onnx_new_image(b, dims[1], dims[2], dims[3])
                               : rf_onnx_new_matrix(b, rf_onnx_span(&x.shape, 0, last), dims[last]);
    rf_onnx_store(b, x, operand);
    return operand;
}

rf_onnx_tensor rf_onnx_reshape(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_shape shape) {
    shape = rf_onnx_checked(b, shape);
    RF_ONNX_REQUIRE(b, rf_onnx_count(&shape) == rf_onnx_count(&x.shape),
                    "%lld elements cannot become %lld", (long long)rf_onnx_count(&x.shape),
                    (long long)rf_onnx_count(&shape));
    if (rf_onnx_shapes_equal(&shape, &x.shape))
        return x;
    if (is_product(x))
        x = rf_onnx_settle(b, x);
    if (!x.pending && !rf_onnx_view_reshape(&x.view, &shape)) {
        rf_onnx_step copy = copy_of(x.view);
        x = rf_onnx_defer(b, &copy, x.type);
    }
    x.shape = shape;
    return x;
}

/* Cuts a step's axes so that each lies within one axis of `shape`, which `owners` gets. */
static bool split_axes(rf_onnx_step *step, const rf_onnx_shape *shape, int *owners) {
    rf_onnx_shape split = {0};
    int64_t left = 1;
    for (int i = 0, from = 0; i < shape->rank; i++)
        for (int64_t side = shape->dims[i]; side > 1; split.rank++) {
            while (left == 1)
                left = step->result.shape.dims[from++];
            int64_t part = RF_MIN(side, left);
            if (RF_MAX(side, left) % part || split.rank == RF_ONNX_LAUNCH_AXES)
                return false;
            split.dims[split.rank] = part;
            owners[split.rank] = i;
            side /= part;
            left /= part;
        }
    return rf_onnx_reshape_step(step, &split);
}

/* A copy that rearranges elements already can do so once more, as for two pixel shuffles. */
static bool transpose_pending(rf_onnx_builder *b, rf_onnx_tensor *x, const int *order) {
    if (!x->pending || x->pending->kind != RF_ONNX_COPY || !rf_onnx_count(&x->shape))
        return false;
    rf_onnx_step step = *x->pending;
    int owners[RF_ONNX_MAX_RANK] = {0}, inner_order[RF_ONNX_MAX_RANK] = {0}, count = 0;
    if (rf_onnx_reshape_step(&step, &x->shape) || !split_axes(&step, &x->shape, owners))
        return false;
    rf_onnx_shape shape = x->shape;
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = x->shape.dims[order[i]];
        for (int n = 0; n < step.result.shape.rank; n++)
            if (owners[n] == order[i])
                inner_order[count++] = n;
    }
    step.result = rf_onnx_view_transpose(step.result, inner_order);
    for (int i = 0; i < step.argument_count; i++)
        step.arguments[i] = rf_onnx_view_transpose(step.arguments[i], inner_order);
    *x = rf_onnx_defer(b, &step, x->type);
    x->shape = shape;
    return true;
}

rf_onnx_tensor rf_onnx_transpose(rf_onnx_builder *b, rf_onnx_tensor x, const int *order) {
    if (transpose_pending(b, &x, order))
        return x;
    return rf_onnx_tensor_of(rf_onnx_view_transpose(rf_onnx_view_of(b, x), order), x.type);
}

rf_onnx_view rf_onnx_broadcast(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_shape shape) {
    rf_onnx_view view = rf_onnx_view_of(b, x);
    shape = rf_onnx_checked(b, shape);
    RF_ONNX_REQUIRE(b, rf_onnx_view_broadcast(&view, &shape), "its inputs' shapes don't match");
    return view;
}

rf_onnx_shape rf_onnx_common_shape(rf_onnx_builder *b, rf_onnx_shape x, rf_onnx_shape y) {
    rf_onnx_shape longer = x.rank < y.rank ? y : x, shorter = x.rank < y.rank ? x : y;
    int64_t *dims = longer.dims + longer.rank - shorter.rank;
    for (int i = 0; i < shorter.rank; i++) {
        RF_ONNX_REQUIRE(b, dims[i] == 1 || shorter.dims[i] == 1 || dims[i] == shorter.dims[i],
                        "its inputs' sides of %lld and %lld don't match", (long long)dims[i],
                        (long long)shorter.dims[i]);
        dims[i] = dims[i] == 1 ? shorter.dims[i] : dims[i];
    }
    return rf_onnx_checked(b, longer);
}
