#include "engine/onnx/launch.h"

#include "base/numbers.h"

/* Indices into a form, and the bits of a view, as shaders/onnx/step.glsl has them. */
enum { RANK = 1, VECTOR_AXIS, FULL_ITEMS, VIEWS, CHAIN_LENGTH, CHAIN, OWN = CHAIN + 4 };
enum { REPEATED = 1, ALIGNED = 2, OPERAND = 4, SCALED = 8 };

enum { MAX_LANES = 256, FEW_TAPS = 4, BATCH = 8 };

typedef struct {
    int64_t size, strides[1 + RF_ONNX_STRIDED_ARGUMENTS]; /* the result's first */
} axis;

static const rf_onnx_view *view_of(const rf_onnx_step *step, int n) {
    return n ? &step->arguments[n - 1] : &step->result;
}

static bool continues(const axis *inner, const axis *outer) {
    for (size_t v = 0; v < RF_COUNT(inner->strides); v++)
        if (outer->strides[v] != inner->strides[v] * inner->size)
            return false;
    return true;
}

/* In the order of the result's memory, so that neighbouring threads write neighbouring values. */
static int list_axes(const rf_onnx_step *step, axis *axes) {
    int count = 0, merged = 0;
    for (int i = 0; i < step->result.shape.rank; i++) {
        axis a = {.size = step->result.shape.dims[i]};
        if (a.size == 1)
            continue;
        for (int v = 0; v <= step->argument_count; v++)
            a.strides[v] = view_of(step, v)->strides[i];
        int at = count++;
        for (; at > 0 && axes[at - 1].strides[0] > a.strides[0]; at--)
            axes[at] = axes[at - 1];
        axes[at] = a;
    }
    for (int i = 0; i < count; i++)
        if (merged && continues(&axes[merged - 1], &axes[i]))
            axes[merged - 1].size *= axes[i].size;
        else
            axes[merged++] = axes[i];
    return merged;
}

static bool shares_indices(const rf_onnx_step *step, const axis *a) {
    for (int i = 0; i < step->argument_count; i++)
        if (rf_onnx_is_index(step, i) && a->strides[1 + i])
            return false;
    return true;
}

/* `count` if there is none, so that an item is one element. */
static int choose_vector_axis(const rf_onnx_step *step, const axis *axes, int count) {
    for (int i = 0; i < count; i++)
        if (shares_indices(step, &axes[i]) &&
            (!step->result.storage->shift || axes[i].strides[0] == 1))
            return i;
    return count;
}

/* The strides by which a kernel moves on from an item's place in that view, or-ed together. */
static int64_t inner_strides(const rf_onnx_step *step, int view) {
    if (step->kind == RF_ONNX_RESAMPLE && view == 1)
        return step->resample.strides[0] | step->resample.strides[1];
    if (step->kind == RF_ONNX_RESAMPLE && view == 4)
        return step->resample.filter_strides[0] | step->resample.filter_strides[1];
    if (step->kind == RF_ONNX_REDUCE && (view == 1 || view == 2))
        return step->reduce.strides[view - 1];
    if (step->kind == RF_ONNX_LOOKUP && view == 1)
        return step->lookup.stride;
    if (step->kind == RF_ONNX_GRID_SAMPLE && view == 1)
        return step->grid.strides[0] | step->grid.strides[1];
    return 0;
}

static uint32_t lay_out_view(const rf_onnx_step *step, int v, const axis *axes, int count,
                             int vector, rf_onnx_table *table) {
    const rf_onnx_view *view = view_of(step, v);
    int64_t apart = axes[vector].strides[v], places = view->offset | inner_strides(step, v);
    for (int i = 0; i < count; i++) { /* a negative one wraps around, as the kernel's sums do */
        table->views[v].strides[i] = (uint32_t)axes[i].strides[v];
        places |= i == vector ? 0 : axes[i].strides[v];
    }
    table->views[v].offset = (uint32_t)view->offset;
    table->views[v].step = (uint32_t)apart;
    table->views[v].shift = view->storage->shift;
    table->views[v].panel_rows = (uint32_t)rf_round_up(view->storage->rows, 8);
    return (apart == 0 ? REPEATED : 0) | (apart == 1 && places % 4 == 0 ? ALIGNED : 0) |
           (view->storage->shift ? OPERAND : 0) | (view->storage->is_scaled ? SCALED : 0);
}

static void lay_out_axis(uint32_t size, int n, rf_onnx_table *table) {
    uint32_t shift = 0;
    while ((uint64_t)1 << shift < size)
        shift++;
    table->axes[n].size = size;
    table->axes[n].multiplier = (uint32_t)(((((uint64_t)1 << shift) - size) << 32) / size + 1);
    table->axes[n].shift = shift;
}

/* Many, where a sum is long and there are too few results to fill a GPU. */
static uint32_t lanes_of(const rf_onnx_step *step, uint32_t items) {
    uint32_t lanes = 1;
    while (step->kind == RF_ONNX_REDUCE && lanes < MAX_LANES && lanes <= step->reduce.count / 8 &&
           (uint64_t)lanes * items < 1 << 16)
        lanes *= 2;
    return lanes;
}

static void set_own_constants(const rf_onnx_step *step, uint32_t lanes, uint32_t *own) {
    if (step->kind == RF_ONNX_RESAMPLE) {
        const int64_t *taps = step->resample.taps;
        own[0] = (uint32_t)step->resample.mode;
        for (int i = 0; i < 2 && RF_MAX(taps[0], taps[1]) <= FEW_TAPS; i++)
            own[1 + i] = (uint32_t)taps[i];
    } else if (step->kind == RF_ONNX_REDUCE) {
        own[0] = (uint32_t)step->reduce.mode;
        own[1] = lanes;
        own[2] = step->reduce.count % ((int64_t)BATCH * lanes) ? 1 : BATCH;
    } else if (step->kind == RF_ONNX_GRID_SAMPLE) {
        own[0] = (uint32_t)step->grid.taps;
        own[1] = (uint32_t)step->grid.padding;
        own[2] = step->grid.aligns_corners != 0;
    }
}

bool rf_onnx_lay_out(const rf_onnx_step *step, rf_onnx_launch *launch, rf_onnx_table *table) {
    axis axes[RF_ONNX_MAX_RANK + 1];
    int count = list_axes(step, axes), vector = choose_vector_axis(step, axes, count);
    if (vector == count)
        axes[count++] = (axis){.size = 1};
    if (count > RF_ONNX_LAUNCH_AXES)
        return false;

    *launch = (rf_onnx_launch){1, (uint32_t)axes[vector].size,
                               .form = {[RANK] = (uint32_t)count,
                                        [VECTOR_AXIS] = (uint32_t)vector,
                                        [FULL_ITEMS] = axes[vector].size % 4 == 0,
                                        [CHAIN_LENGTH] = (uint32_t)step->chain_length}};
    *table = (rf_onnx_table){0};
    for (int i = 0; i < count; i++) {
        if (step->result.storage->shift && i != vector && axes[i].strides[0] % 4)
            return false;
        lay_out_axis((uint32_t)rf_ceil_div((uint64_t)axes[i].size, i == vector ? 4 : 1), i, table);
        launch->items *= table->axes[i].size;
    }
    for (int v = 0; v <= step->argument_count; v++)
        launch->form[VIEWS] |= lay_out_view(step, v, axes, count, vector, table) << 4 * v;
    for (int i = 0; i < step->chain_length; i++) {
        const rf_onnx_instruction *in = &step->chain[i];
        uint32_t bits =
            in->code | (uint32_t)in->swaps_sides << 6 | (uint32_t)(in->argument + 1) << 7;
        launch->form[CHAIN + i / 3] |= bits << i % 3 * 10;
        table->numbers[i] = (float)in->number;
    }
    launch->lanes = lanes_of(step, launch->items);
    set_own_constants(step, launch->lanes, launch->form + OWN);
    return true;
}
