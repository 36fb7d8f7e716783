#include "engine/onnx/record.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "engine/onnx/launch.h"
#include "engine/ops/attention.h"
#include "engine/ops/dispatch.h"
#include "engine/ops/matmul.h"
#include "shaders/shaders.h"

#include <assert.h>
#include <string.h>

enum { ROW_BYTES = 64, HEADER_BYTES = 256, THREADS = 256 };

typedef struct {
    rf_onnx_launch launch; /* of a strided step */
    rf_operand packed;     /* of a product whose weights are constant */
} loaded_step;

/* One allocation. */
struct rf_onnx_weights {
    rf_gpu_buffer tables;   /* one for each step */
    rf_gpu_buffer *buffers; /* by storage */
    loaded_step steps[];
};

typedef struct {
    rf_graph *g;
    const rf_onnx_weights *weights;
    rf_gpu_buffer *buffers; /* by storage; absent until it is first used */
} recorder;

static rf_gpu_buffer upload(rf_graph *g, const rf_onnx_storage *s) {
    if (!s->count)
        return rf_graph_buffer(g, sizeof(float));
    rf_dtype dtype = s->type == RF_ONNX_F16 ? RF_DTYPE_F16 : RF_DTYPE_F32;
    const void *data = s->data;
    if (s->type != RF_ONNX_F16 && s->type != RF_ONNX_F32) {
        float *floats = rf_graph_host_memory(g, (size_t)s->count * sizeof *floats);
        for (int64_t i = 0; floats && i < s->count; i++)
            floats[i] = (float)rf_onnx_element(s->data, s->type, i);
        data = floats;
    }
    return rf_tensor_upload(g, data, dtype, 1, (uint32_t)s->count).at;
}

static rf_gpu_buffer after(rf_gpu_buffer buffer, uint64_t bytes) {
    return (rf_gpu_buffer){buffer.id, buffer.offset + bytes};
}

static uint32_t stride_of(const rf_onnx_storage *s) {
    return (uint32_t)rf_round_up(s->rows, 8);
}

static void clear_border(rf_graph *g, const rf_onnx_storage *s, rf_gpu_buffer at) {
    uint32_t panels = (uint32_t)rf_ceil_div(s->cols, RF_PANEL);
    uint64_t rows = (uint64_t)panels * (stride_of(s) - s->width * s->height);
    rf_dispatch_items(g, rows * 4,
                      (rf_dispatch){"border", .kernel.shader = &rf_shader_onnx_border,
                                    .values = {panels, stride_of(s), s->width + 1, s->height},
                                    .buffers = {at}, .bytes = (double)rows * ROW_BYTES});
}

static rf_gpu_buffer create(const recorder *r, const rf_onnx_storage *s) {
    rf_graph *g = r->g;
    if (s->reuses)
        return r->buffers[s->reuses->id];
    if (s->phase == RF_ONNX_FOLDED)
        return upload(g, s);
    if (!s->shift) {
        rf_gpu_buffer at = rf_tensor_create(g, 1, (uint32_t)RF_MAX(s->count, 1)).at;
        if (s->is_padded && s->count % 4)
            rf_graph_clear(g, after(at, (uint64_t)s->count / 4 * 16), 16);
        return at;
    }
    return rf_operand_create(g, s->rows, s->cols).at;
}

/* An image that begins at a later panel has the end of the border before it as its header. */
static rf_gpu_buffer buffer_of(recorder *r, const rf_onnx_storage *s) {
    if (!s)
        return (rf_gpu_buffer){0};
    rf_gpu_buffer *whole = &r->buffers[s->whole->id];
    if (!whole->id)
        *whole = create(r, s->whole);
    r->buffers[s->id] = after(*whole, (uint64_t)s->first_panel * stride_of(s) * ROW_BYTES);
    return r->buffers[s->id];
}

/* A product of one tap takes the border's rows for pixels. */
static bool dirties_border(const rf_onnx_step *step) {
    return step->kind == RF_ONNX_PRODUCT && step->product.taps == 1;
}

/* A new operand needs zeros for its border, and for its header unless the step writes that. */
static void prepare_result(recorder *r, const rf_onnx_step *step) {
    const rf_onnx_storage *y = step->result.storage->whole;
    if (!y->shift || y->reuses || r->buffers[y->id].id)
        return;
    if (y->needs_border && !(dirties_border(step) && y == step->result.storage))
        clear_border(r->g, y, buffer_of(r, y));
    else if (!y->needs_border && y->needs_header && step->kind == RF_ONNX_PRODUCT)
        rf_graph_clear(r->g, buffer_of(r, y), sizeof(float));
}

static rf_operand operand_of(recorder *r, const rf_onnx_storage *s) {
    return (rf_operand){buffer_of(r, s), s->rows, s->cols, .stride = stride_of(s)};
}

static double bytes_of(const rf_onnx_view *view) {
    double count = 1;
    for (int i = 0; i < view->shape.rank; i++)
        count *= view->strides[i] ? (double)view->shape.dims[i] : 1;
    return count * (view->storage->shift ? 2 : 4);
}

static void record_strided(recorder *r, const rf_onnx_step *step, size_t index) {
    enum { FIRST_VALUE = 3 };
    static const struct {
        const char *label;
        const rf_shader *shader;
    } kernels[] = {[RF_ONNX_COPY] = {"elementwise", &rf_shader_onnx_copy},
                   [RF_ONNX_RESAMPLE] = {"resample", &rf_shader_onnx_resample},
                   [RF_ONNX_REDUCE] = {"reduce", &rf_shader_onnx_reduce},
                   [RF_ONNX_LOOKUP] = {"lookup", &rf_shader_onnx_lookup},
                   [RF_ONNX_GRID_SAMPLE] = {"grid sample", &rf_shader_onnx_grid_sample}};
    const rf_onnx_storage *y = step->result.storage;
    bool is_first_write = !r->buffers[y->id].id;
    prepare_result(r, step);
    rf_onnx_launch launch = r->weights->steps[index].launch;
    rf_dispatch d = {
        kernels[step->kind].label, .kernel.shader = kernels[step->kind].shader,
        .values = {launch.items, launch.vector_size, rf_float_bits(step->fill)},
        .buffers = {after(r->weights->tables, index * sizeof(rf_onnx_table)), buffer_of(r, y)},
        .bytes = bytes_of(&step->result) * (1 + rf_onnx_reads(step))};
    if (y->shift && is_first_write && rf_round_up(y->cols, 4) % RF_PANEL) {
        uint64_t panel_bytes =
            (uint64_t)stride_of(y) * ROW_BYTES; /* products read all of the last */
        rf_graph_clear(r->g, after(d.buffers[1], HEADER_BYTES + y->cols / RF_PANEL * panel_bytes),
                       panel_bytes);
    }
    for (size_t i = 0; i < RF_COUNT(step->values); i++)
        d.values[FIRST_VALUE + i] = (uint32_t)step->values[i];
    for (int i = 0; i < step->argument_count; i++)
        d.buffers[2 + i] = buffer_of(r, step->arguments[i].storage);
    memcpy(d.kernel.constants, launch.form, sizeof launch.form);
    rf_dispatch_items(r->g, (uint64_t)launch.items * launch.lanes, d);
}

static rf_layer layer_of(const rf_onnx_step *step, rf_gpu_buffer weights) {
    const rf_onnx_storage *x = step->arguments[RF_ONNX_INPUT].storage;
    assert(x);
    uint32_t inputs = x->cols, taps = (uint32_t)step->product.taps;
    uint32_t rows =
        (uint32_t)rf_onnx_count(&step->arguments[RF_ONNX_WEIGHTS].shape) / inputs / taps;
    return rf_layer_of((rf_stored){weights, .dtype = RF_DTYPE_F32, rows, inputs * taps},
                       (rf_layer_shape){rows, inputs, .frames = 1, .taps = taps});
}

static void record_product(recorder *r, const rf_onnx_step *step, rf_operand packed) {
    const rf_onnx_storage *from = step->arguments[RF_ONNX_INPUT].storage,
                          *to = step->result.storage;
    prepare_result(r, step);
    rf_gpu_buffer at[RF_ONNX_ARGUMENTS] = {0};
    for (int i = 0; i < RF_ONNX_ARGUMENTS; i++)
        if (i != RF_ONNX_WEIGHTS || !packed.rows)
            at[i] = buffer_of(r, step->arguments[i].storage);
    uint32_t outputs = (uint32_t)step->product.outputs;
    rf_layer layer = layer_of(step, at[RF_ONNX_WEIGHTS]);
    layer.weights = packed;
    layer.bias = (rf_tensor){at[RF_ONNX_BIAS], 1, outputs};
    rf_operand x = operand_of(r, from);
    if (layer.taps > 1) {
        x.width = from->width;
        x.height = from->height;
    } else if (from->width) { /* up to the last pixel */
        x.rows = (from->height + 1) * (from->width + 1);
    }

    if (!to->shift) {
        rf_convolve_into(r->g, (rf_tensor){buffer_of(r, to), .cols = outputs}, x, &layer,
                         (rf_stencil){.kind = layer.taps == 9 ? RF_SQUARE : RF_POINT},
                         (rf_tensor){0});
        return;
    }
    uint64_t first_expert = (uint64_t)step->arguments[RF_ONNX_EXPERTS].offset;
    rf_feature_epilogue epilogue = {
        {at[RF_ONNX_SLOPES], 1, outputs},
        {at[RF_ONNX_RESIDUALS], at[RF_ONNX_RESIDUALS + 1]},
        {step->product.residual_weights[0], step->product.residual_weights[1]},
        after(at[RF_ONNX_EXPERTS], first_expert * sizeof(float))};
    rf_convolve_features(r->g, operand_of(r, to), x, &layer, epilogue);
    if (dirties_border(step) && to->whole->needs_border)
        clear_border(r->g, to, buffer_of(r, to));
}

static void record_attention(recorder *r, const rf_onnx_step *step) {
    rf_operand qkv[3];
    for (size_t i = 0; i < RF_COUNT(qkv); i++)
        qkv[i] = operand_of(r, step->arguments[i].storage);
    rf_attention_options options = {(uint32_t)step->attention.heads,
                                    .scale = (float)step->attention.scale};
    r->buffers[step->result.storage->id] = rf_attention(r->g, qkv[0], qkv[1], qkv[2], options).at;
}

static void record_window_attention(recorder *r, const rf_onnx_step *step) {
    enum { TILE = 64, FIRST_STRIDE = 5 };
    const int64_t *sides = step->result.shape.dims, keys = step->arguments[1].shape.dims[2];
    rf_dispatch d = {
        "window attention",
        {&rf_shader_onnx_window_attention, .threads = TILE},
        .groups = (uint64_t)step->attention.heads * rf_ceil_div((uint64_t)sides[2], TILE),
        .values = {(uint32_t)sides[1], (uint32_t)sides[2], (uint32_t)keys,
                   stride_of(step->result.storage), rf_float_bits(step->attention.scale)},
        .buffers = {buffer_of(r, step->result.storage)},
        .flop = 4.0 * (double)rf_onnx_count(&step->result.shape) * (double)keys};
    for (int i = 0; i < 3; i++) {
        const rf_onnx_view *x = &step->arguments[i];
        d.buffers[1 + i] = after(buffer_of(r, x->storage), (uint64_t)x->offset * sizeof(float));
        for (int axis = 0; axis < 3; axis++)
            d.values[FIRST_STRIDE + 3 * i + axis] = (uint32_t)(x->strides[axis] / 4);
    }
    rf_dispatch_groups(r->g, d);
}

static void record_route(recorder *r, const rf_onnx_step *step) {
    rf_gpu_buffer choices = buffer_of(r, step->arguments[0].storage);
    rf_dispatch_items(
        r->g, THREADS,
        (rf_dispatch){"route", .kernel.shader = &rf_shader_onnx_route,
                      .values = {(uint32_t)step->route.tokens, (uint32_t)step->route.experts,
                                 (uint32_t)step->route.tiles},
                      .buffers = {buffer_of(r, step->result.storage), choices},
                      .bytes = bytes_of(&step->result)});
}

/* What a step of each run reads of the constants stays on the device. */
static void keep_constants(recorder *r, const rf_onnx_step *step, loaded_step *loaded) {
    for (int i = 0; i < RF_ONNX_ARGUMENTS; i++) {
        const rf_onnx_storage *s = step->arguments[i].storage;
        if (!s || s->phase == RF_ONNX_RUN)
            continue;
        rf_gpu_buffer at = buffer_of(r, s);
        if (step->kind == RF_ONNX_PRODUCT && i == RF_ONNX_WEIGHTS) {
            rf_layer layer = layer_of(step, at);
            loaded->packed = rf_layer_weights(r->g, &layer);
            at = loaded->packed.at;
        }
        rf_graph_persist(r->g, at);
    }
}

static void *allocate(rf_graph *g, size_t bytes) {
    rf_error err;
    void *memory = rf_calloc(1, bytes, &err);
    if (!memory)
        rf_graph_fail(g, &err);
    return memory;
}

/* Returns the set to go back to. */
static const rf_kernel_set *use_f16(rf_graph *g) {
    return rf_graph_swap_set(g, rf_kernel_set_in_f16(rf_graph_target(g)->set));
}

rf_onnx_weights *rf_onnx_load(rf_graph *g, const rf_onnx_program *program) {
    size_t count = program->step_count, table_bytes = RF_MAX(count, 1) * sizeof(rf_onnx_table);
    rf_onnx_weights *w = allocate(g, sizeof *w + count * sizeof *w->steps +
                                         program->storage_count * sizeof *w->buffers);
    if (!w)
        return NULL;
    w->buffers = (rf_gpu_buffer *)(w->steps + count);
    w->tables = rf_graph_buffer(g, table_bytes);
    rf_graph_persist(g, w->tables);
    rf_onnx_table *tables = rf_graph_host_memory(g, table_bytes), unused;
    rf_graph_upload(g, w->tables, tables, table_bytes);

    recorder r = {g, w, w->buffers};
    const rf_kernel_set *usual = use_f16(g);
    size_t i = 0;
    for (const rf_onnx_step *step = program->steps; step; step = step->next, i++) {
        if (step->kind < RF_ONNX_PRODUCT)
            rf_onnx_lay_out(step, &w->steps[i].launch, tables ? &tables[i] : &unused);
        if (step->result.storage->phase == RF_ONNX_LOADED)
            record_strided(&r, step, i);
        else
            keep_constants(&r, step, &w->steps[i]);
    }
    rf_graph_swap_set(g, usual);
    return w;
}

void rf_onnx_record(rf_graph *g, const rf_onnx_program *program, const rf_onnx_weights *weights,
                    const rf_gpu_buffer *inputs, rf_gpu_buffer *outputs) {
    size_t bytes = program->storage_count * sizeof(rf_gpu_buffer);
    recorder r = {g, weights, weights ? allocate(g, bytes) : NULL};
    memset(outputs, 0, program->output_count * sizeof *outputs);
    if (!r.buffers)
        return;
    memcpy(r.buffers, weights->buffers, bytes);
    for (size_t i = 0; i < program->input_count; i++)
        r.buffers[program->inputs[i]->id] = inputs[i];

    const rf_kernel_set *usual = use_f16(g);
    size_t index = 0;
    for (const rf_onnx_step *step = program->steps; step; step = step->next, index++) {
        if (step->kind == RF_ONNX_PRODUCT)
            record_product(&r, step, weights->steps[index].packed);
        else if (step->kind == RF_ONNX_ATTENTION)
            record_attention(&r, step);
        else if (step->kind == RF_ONNX_WINDOW_ATTENTION)
            record_window_attention(&r, step);
        else if (step->kind == RF_ONNX_ROUTE)
            record_route(&r, step);
        else if (step->result.storage->phase == RF_ONNX_RUN)
            record_strided(&r, step, index);
    }
    for (size_t i = 0; i < program->output_count; i++)
        outputs[i] = buffer_of(&r, program->outputs[i]);
    rf_graph_swap_set(g, usual);
    free(r.buffers);
}
