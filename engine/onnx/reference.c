#include "engine/onnx/reference.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "engine/ops/matmul.h"

#include <math.h>

typedef struct {
    const rf_onnx_step *step;
    double *const *memory;
    double *result;
    int64_t at[RF_ONNX_ARGUMENTS]; /* each argument's index, for the current element */
} cursor;

/* An operand is kept panel by panel, as on a device. */
static int64_t place_in(const rf_onnx_storage *s, int64_t index) {
    if (!s->shift)
        return index;
    int64_t row = index >> s->shift, col = index - (row << s->shift);
    return ((s->first_panel + col / RF_PANEL) * s->rows + row) * RF_PANEL + col % RF_PANEL;
}

static double load(const cursor *c, int argument, int64_t offset) {
    const rf_onnx_storage *s = c->step->arguments[argument].storage;
    int64_t index = c->at[argument] + offset;
    return s->phase == RF_ONNX_FOLDED ? rf_onnx_element(s->data, s->type, index)
                                      : c->memory[s->whole->id][place_in(s, index)];
}

static double modulo(double x, double y) {
    double rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

static double execute(rf_onnx_code code, double x, double y) {
    /* clang-format off */
    switch (code) {
    case RF_ONNX_ABS: return fabs(x);
    case RF_ONNX_SQRT: return sqrt(x);
    case RF_ONNX_EXP: return exp(x);
    case RF_ONNX_LOG: return log(x);
    case RF_ONNX_FLOOR: return floor(x);
    case RF_ONNX_CEIL: return ceil(x);
    case RF_ONNX_ROUND: return rint(x);
    case RF_ONNX_TRUNCATE: return trunc(x);
    case RF_ONNX_SIGN: return (x > 0) - (x < 0);
    case RF_ONNX_SIN: return sin(x);
    case RF_ONNX_COS: return cos(x);
    case RF_ONNX_ERF: return erf(x);
    case RF_ONNX_TANH: return tanh(x);
    case RF_ONNX_SIGMOID: return 1 / (1 + exp(-x));
    case RF_ONNX_SOFTPLUS: return fmax(x, 0) + log1p(exp(-fabs(x)));
    case RF_ONNX_GELU: return x * erfc(-x * M_SQRT1_2) / 2;
    case RF_ONNX_TANH_GELU: return x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x))) / 2;
    case RF_ONNX_ADD: return x + y;
    case RF_ONNX_SUBTRACT: return x - y;
    case RF_ONNX_MULTIPLY: return x * y;
    case RF_ONNX_DIVIDE: return x / y;
    case RF_ONNX_POWER: return pow(x, y);
    case RF_ONNX_REMAINDER: return fmod(x, y);
    case RF_ONNX_MODULO: return modulo(x, y);
    case RF_ONNX_MINIMUM: return y < x ? y : x;
    case RF_ONNX_MAXIMUM: return y > x ? y : x;
    case RF_ONNX_EQUAL: return x == y;
    case RF_ONNX_GREATER: return x > y;
    case RF_ONNX_NOT_LESS: return x >= y;
    case RF_ONNX_LEAKY: return x > 0 ? x : x * y;
    case RF_ONNX_ELU: return x > 0 ? x : y * expm1(x);
    default: return y == 0 ? 0 : x;
    }
    /* clang-format on */
}

static double resample(const cursor *c) {
    const rf_onnx_step *s = c->step;
    bool is_max = s->resample.mode == RF_ONNX_LARGEST_TAP, found = false;
    double total = is_max ? -INFINITY : 0;
    for (int64_t i = 0; i < s->resample.taps[0]; i++)
        for (int64_t j = 0; j < s->resample.taps[1]; j++) {
            int64_t row = (int64_t)load(c, 1, 2 * i), col = (int64_t)load(c, 2, 2 * j);
            if (row < 0 || col < 0)
                continue;
            double x = load(c, 0, row * s->resample.strides[0] + col * s->resample.strides[1]);
            if (s->resample.mode == RF_ONNX_FILTERED)
                x *= load(c, 3,
                          i * s->resample.filter_strides[0] + j * s->resample.filter_strides[1]);
            total =
                is_max ? fmax(total, x) : total + x * load(c, 1, 2 * i + 1) * load(c, 2, 2 * j + 1);
            found = true;
        }
    return found ? total : s->fill;
}

static double term(const cursor *c, int64_t i) {
    const rf_onnx_step *s = c->step;
    double x = load(c, 0, i * s->reduce.strides[0]);
    if (s->reduce.mode < RF_ONNX_DOT)
        return x;
    double y = load(c, 1, i * s->reduce.strides[1]);
    switch (s->reduce.mode) {
    case RF_ONNX_DOT:
        return x * y;
    case RF_ONNX_SQUARED_DISTANCE:
        return (x - y) * (x - y);
    case RF_ONNX_EXP_SUM:
        return exp(x - y);
    case RF_ONNX_RANK:
        return x > y || (x == y && (double)i < load(c, 2, 0));
    default:
        return x == y ? (double)i : 0;
    }
}

static double reduce(const cursor *c) {
    int64_t mode = c->step->reduce.mode, index = 0;
    double sum = 0, product = 1, largest = -INFINITY;
    for (int64_t i = 0; i < c->step->reduce.count; i++) {
        double x = term(c, i);
        sum += x;
        product *= x;
        if (x > largest || (x == largest && mode == RF_ONNX_LAST_LARGEST)) {
            largest = x;
            index = i;
        }
    }
    if (mode == RF_ONNX_FIRST_LARGEST || mode == RF_ONNX_LAST_LARGEST)
        return (double)index;
    return mode == RF_ONNX_LARGEST ? largest : mode == RF_ONNX_PRODUCT_OF_ALL ? product : sum;
}

static int64_t nearest_index(double index, int64_t size) {
    return (int64_t)fmin(fmax(index < 0 ? index + (double)size : index, 0), (double)size - 1);
}

double rf_onnx_cubic(double distance, double a) {
    double d = fabs(distance);
    return d <= 1  ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                   : 0;
}

static double pad_coordinate(const rf_onnx_step *s, int axis, double at) {
    double last = (double)s->grid.sizes[axis] - 1;
    if (s->grid.padding == RF_ONNX_REFLECTION) {
        double margin = s->grid.aligns_corners ? 0 : 0.5, span = fmax(last + 2 * margin, 1);
        at = span - fabs(modulo(at + margin, 2 * span) - span) - margin;
    }
    return s->grid.padding == RF_ONNX_ZEROS ? at : fmin(fmax(at, 0), last);
}

/* Adds the tap's place along that axis to `offset`, and returns its weight. */
static double grid_tap(const cursor *c, int axis, int64_t n, int64_t *offset) {
    const rf_onnx_step *s = c->step;
    double size = (double)s->grid.sizes[axis];
    double unit =
        (float)(load(c, 1, axis * s->grid.grid_stride) + 1) / 2; /* ties round as in f32 */
    double at = (float)(s->grid.aligns_corners ? unit * (size - 1) : (float)(unit * size) - 0.5);
    if (s->grid.taps < 4)
        at = pad_coordinate(s, axis, at);
    double tap = s->grid.taps == 1 ? rint(at) : floor(at) + (double)n - (s->grid.taps == 4);
    double from = pad_coordinate(s, axis, tap);
    if (!(from >= 0 && from < size))
        return 0;
    *offset += (int64_t)from * s->grid.strides[axis];
    return s->grid.taps == 4   ? rf_onnx_cubic(tap - at, -0.75)
           : s->grid.taps == 2 ? 1 - fabs(tap - at)
                               : 1;
}

static double grid_sample(const cursor *c) {
    double total = 0;
    for (int64_t i = 0, taps = c->step->grid.taps; i < taps * taps; i++) {
        int64_t offset = 0;
        double weight = grid_tap(c, 0, i % taps, &offset);
        weight *= grid_tap(c, 1, i / taps, &offset);
        total += weight != 0 ? weight * load(c, 0, offset) : 0;
    }
    return total;
}

static double first_value(const cursor *c) {
    const rf_onnx_step *s = c->step;
    switch (s->kind) {
    case RF_ONNX_RESAMPLE:
        return resample(c);
    case RF_ONNX_REDUCE:
        return reduce(c);
    case RF_ONNX_LOOKUP:
        return load(c, 0, nearest_index(load(c, 1, 0), s->lookup.size) * s->lookup.stride);
    case RF_ONNX_GRID_SAMPLE:
        return grid_sample(c);
    default:
        return load(c, 0, 0);
    }
}

static void evaluate_strided(cursor *c) {
    const rf_onnx_step *s = c->step;
    for (int64_t n = 0, count = rf_onnx_count(&s->result.shape); n < count; n++) {
        for (int i = 0; i < s->argument_count; i++)
            c->at[i] = rf_onnx_view_index(&s->arguments[i], n);
        double x = first_value(c);
        for (const rf_onnx_instruction *in = s->chain; in < s->chain + s->chain_length; in++) {
            double y = in->argument < 0 ? in->number : load(c, in->argument, 0);
            x = in->swaps_sides ? execute(in->code, y, x) : execute(in->code, x, y);
        }
        c->result[place_in(s->result.storage, rf_onnx_view_index(&s->result, n))] = x;
    }
}

static double load_cell(const cursor *c, int argument, int64_t row, int64_t col) {
    return load(c, argument, (row << c->step->arguments[argument].storage->shift) + col);
}

static double product_at(const cursor *c, int64_t row, int64_t output) {
    const rf_onnx_step *s = c->step;
    const rf_onnx_storage *x = s->arguments[RF_ONNX_INPUT].storage;
    int64_t taps = s->product.taps, line = x->width + 1, weight_row = output;
    if (s->arguments[RF_ONNX_EXPERTS].storage)
        weight_row += s->product.outputs *
                      (int64_t)load(c, RF_ONNX_EXPERTS,
                                    s->arguments[RF_ONNX_EXPERTS].offset + row / RF_EXPERT_ROWS);
    int64_t side = taps == 9 ? 3 : 2;
    double sum = s->arguments[RF_ONNX_BIAS].storage ? load(c, RF_ONNX_BIAS, output) : 0;
    for (int64_t i = 0; i < x->cols * taps; i++) {
        int64_t shift = taps == 1 ? 0 : (i % taps / side - 1) * line + i % side - 1;
        sum += load_cell(c, RF_ONNX_INPUT, row + shift, i / taps) *
               load(c, RF_ONNX_WEIGHTS, weight_row * x->cols * taps + i);
    }
    for (int i = 0; i < 2; i++)
        if (s->arguments[RF_ONNX_RESIDUALS + i].storage)
            sum +=
                s->product.residual_weights[i] * load_cell(c, RF_ONNX_RESIDUALS + i, row, output);
    bool leaks = sum < 0 && s->arguments[RF_ONNX_SLOPES].storage;
    return leaks ? sum * load(c, RF_ONNX_SLOPES, output) : sum;
}

/* The result's view is [1, outputs, height, width] or [rows, outputs]. */
static void multiply(const cursor *c) {
    const rf_onnx_view *y = &c->step->result;
    int64_t width = c->step->arguments[RF_ONNX_INPUT].storage->width;
    int64_t outputs = c->step->product.outputs, count = rf_onnx_count(&y->shape);
    for (int64_t n = 0; n < count; n++) {
        int64_t pixel = n % (count / outputs);
        c->result[place_in(y->storage, rf_onnx_view_index(y, n))] =
            width ? product_at(c, pixel + pixel / width + width + 2, n / (count / outputs))
                  : product_at(c, n / outputs, n % outputs);
    }
}

/* Of a view [heads..., tokens, size]. */
static int64_t index_in_heads(const rf_onnx_view *x, int64_t head, int64_t token, int64_t col) {
    const int64_t *sides = x->shape.dims + x->shape.rank - 2;
    return rf_onnx_view_index(x, (head * sides[0] + token) * sides[1] + col);
}

static double load_in_heads(const cursor *c, int n, int64_t head, int64_t token, int64_t col) {
    return load(c, n, index_in_heads(&c->step->arguments[n], head, token, col));
}

static double score(const cursor *c, int64_t head, int64_t query, int64_t key, int64_t size) {
    double sum = 0;
    for (int64_t col = 0; col < size; col++)
        sum += load_in_heads(c, 0, head, query, col) * load_in_heads(c, 1, head, key, col);
    return sum * c->step->attention.scale;
}

static void attend(const cursor *c, int64_t head, int64_t query) {
    const rf_onnx_view *y = &c->step->result;
    int last = y->shape.rank - 1;
    int64_t size = y->shape.dims[last], keys = c->step->arguments[1].shape.dims[last - 1];
    double largest = -INFINITY, total = 0;
    for (int64_t key = 0; key < keys; key++)
        largest = fmax(largest, score(c, head, query, key, size));
    for (int64_t key = 0; key < keys; key++)
        total += exp(score(c, head, query, key, size) - largest);
    for (int64_t key = 0; key < keys; key++) {
        double weight = exp(score(c, head, query, key, size) - largest) / total;
        for (int64_t col = 0; col < size; col++)
            c->result[place_in(y->storage, index_in_heads(y, head, query, col))] +=
                weight * load_in_heads(c, 2, head, key, col);
    }
}

static void attend_all(const cursor *c) {
    const rf_onnx_shape *y = &c->step->result.shape;
    for (int64_t head = 0; head < c->step->attention.heads; head++)
        for (int64_t query = 0; query < y->dims[y->rank - 2]; query++)
            attend(c, head, query);
}

static void route(const cursor *c) {
    int64_t tokens = c->step->route.tokens, experts = c->step->route.experts, row = 0;
    double *sources = c->result + tokens, *tiles = sources + c->step->route.tiles * RF_EXPERT_ROWS;
    for (int64_t expert = 0; expert < experts; expert++) {
        for (int64_t token = 0; token < tokens; token++)
            if (nearest_index(load(c, 0, token), experts) == expert) {
                tiles[row / RF_EXPERT_ROWS] = (double)expert;
                sources[row] = (double)token;
                c->result[token] = (double)row++;
            }
        row = (int64_t)rf_round_up((uint64_t)row, RF_EXPERT_ROWS);
    }
}

void rf_onnx_evaluate(const rf_onnx_step *step, double *const *memory, double *result) {
    cursor c = {step, .memory = memory};
    c.result = result;
    if (step->kind == RF_ONNX_PRODUCT)
        multiply(&c);
    else if (step->kind == RF_ONNX_ATTENTION || step->kind == RF_ONNX_WINDOW_ATTENTION)
        attend_all(&c);
    else if (step->kind == RF_ONNX_ROUTE)
        route(&c);
    else
        evaluate_strided(&c);
}

static double *values_of(double **memory, const rf_onnx_storage *part, rf_error *err) {
    const rf_onnx_storage *s = part->whole;
    if (!memory[s->id])
        memory[s->id] =
            rf_calloc(s->shift ? s->rows * rf_round_up(s->cols, RF_PANEL) : (size_t)s->count,
                      sizeof(double), err);
    return memory[s->id];
}

static bool run_steps(const rf_onnx_program *program, double **memory, const float *const *inputs,
                      rf_error *err) {
    for (size_t i = 0; i < program->input_count; i++) {
        double *values = values_of(memory, program->inputs[i], err);
        if (!values)
            return false;
        for (int64_t n = 0; n < program->inputs[i]->count; n++)
            values[n] = inputs[i][n];
    }
    for (const rf_onnx_step *step = program->steps; step; step = step->next) {
        double *result = values_of(memory, step->result.storage, err);
        if (!result)
            return false;
        rf_onnx_evaluate(step, memory, result);
    }
    return true;
}

bool rf_onnx_run_reference(const rf_onnx_program *program, const float *const *inputs,
                           float *const *outputs, rf_error *err) {
    double **memory = (double **)rf_calloc(program->storage_count, sizeof *memory, err);
    bool ok = memory && run_steps(program, memory, inputs, err);
    for (size_t i = 0; ok && i < program->output_count; i++)
        for (int64_t n = 0; n < program->outputs[i]->count; n++)
            outputs[i][n] = (float)memory[program->outputs[i]->id][n];
    for (size_t i = 0; memory && i < program->storage_count; i++)
        free(memory[i]);
    free((void *)memory);
    return ok;
}
