/* Lowers a model's nodes in order, each by its operator's row. */
#include "base/alloc.h"
#include "base/numbers.h"
#include "engine/onnx/halo.h"
#include "engine/onnx/launch.h"
#include "engine/onnx/operators/table.h"
#include "engine/onnx/reuse.h"

#include <string.h>

static const size_t max_program_bytes = 512 * RF_MIB;

static void check_input(rf_onnx_builder *b, const rf_onnx_port *port, const rf_onnx_shape *shape) {
    if (port->shape.rank == RF_ONNX_DYNAMIC)
        return;
    RF_ONNX_REQUIRE(b, port->shape.rank == shape->rank, "input \"%.100s\" has %d axes, not %d",
                    port->name, port->shape.rank, shape->rank);
    for (int i = 0; i < shape->rank; i++)
        RF_ONNX_REQUIRE(
            b, port->shape.dims[i] == RF_ONNX_DYNAMIC || port->shape.dims[i] == shape->dims[i],
            "axis %d of input \"%.100s\" is fixed at %lld, not %lld", i, port->name,
            (long long)port->shape.dims[i], (long long)shape->dims[i]);
}

static void begin(rf_onnx_builder *b, const rf_onnx_model *model, const rf_onnx_shape *inputs) {
    const rf_onnx_summary *summary = &model->summary;
    rf_onnx_program *p = b->program;
    b->tensors = rf_onnx_take(b, model->value_count, sizeof *b->tensors);
    b->uses = rf_onnx_take(b, summary->operator_count, sizeof *b->uses);
    p->report.operators =
        memcpy(b->uses, summary->operators, summary->operator_count * sizeof *b->uses);
    p->input_count = summary->input_count;
    p->inputs = (rf_onnx_storage **)rf_onnx_take(b, p->input_count, sizeof(void *));
    for (size_t i = 0; i < p->input_count; i++) {
        rf_onnx_view array = rf_onnx_new_array(b, inputs[i], RF_ONNX_RUN);
        check_input(b, &summary->inputs[i], &inputs[i]);
        p->inputs[i] = array.storage;
        b->tensors[model->inputs[i]->id] = rf_onnx_tensor_of(array, model->inputs[i]->type);
    }
    for (size_t i = 0; i < model->value_count; i++)
        if (model->values[i].constant)
            b->tensors[i] = rf_onnx_from_constant(b, model->values[i].constant);
}

/* A result stays pending only for a sole reader. A feature map that has more is kept in 16 bits. */
static void settle_shared(rf_onnx_builder *b, const rf_onnx_value *value) {
    rf_onnx_tensor *x = &b->tensors[value->id];
    RF_ONNX_REQUIRE(b, x->type, "its output \"%.100s\" is not supported", value->name);
    if (!x->pending)
        return;
    bool is_constant = rf_onnx_phase_of(b, *x) != RF_ONNX_RUN;
    if (value->reads <= 1 && !is_constant)
        return;
    if (!is_constant && value->feeds_convolution && x->shape.rank == 4 && x->shape.dims[0] == 1 &&
        x->shape.dims[1] >= RF_ONNX_FEATURE_CHANNELS)
        *x = rf_onnx_tensor_of(rf_onnx_as_operand(b, *x, true), x->type);
    else
        *x = rf_onnx_settle(b, *x);
}

static void lower(rf_onnx_builder *b, const rf_onnx_node *node) {
    b->node = node;
    b->reach = (rf_onnx_reach){0};
    rf_onnx_set_output(b, 0, node->row->lower(b));
    for (size_t i = 0; i < node->message->n_output; i++)
        if (node->outputs[i])
            settle_shared(b, node->outputs[i]);
}

static void end(rf_onnx_builder *b, const rf_onnx_model *model) {
    rf_onnx_program *p = b->program;
    p->output_count = model->summary.output_count;
    p->outputs = (rf_onnx_storage **)rf_onnx_take(b, p->output_count, sizeof(void *));
    rf_onnx_shape *shapes = rf_onnx_take(b, p->output_count, sizeof *shapes);
    p->report.outputs = shapes;
    for (size_t i = 0; i < p->output_count; i++) {
        rf_onnx_tensor y = b->tensors[model->outputs[i]->id];
        rf_onnx_view array = rf_onnx_new_array(b, y.shape, RF_ONNX_RUN);
        rf_onnx_store(b, y, array);
        p->outputs[i] = array.storage;
        shapes[i] = y.shape;
    }
}

/* Each form of a strided step is compiled, which costs the driver time and memory. */
static void check_forms(rf_onnx_builder *b) {
    enum { MAX_FORMS = 256 };
    struct form {
        uint32_t kind, constants[RF_KERNEL_CONSTANTS];
    } *forms = rf_onnx_take(b, MAX_FORMS + 1, sizeof *forms);
    size_t count = 0;
    for (const rf_onnx_step *step = b->program->steps; step; step = step->next) {
        rf_onnx_launch launch;
        if (step->kind >= RF_ONNX_PRODUCT || !rf_onnx_lay_out(step, &launch, &(rf_onnx_table){0}))
            continue;
        forms[count].kind = step->kind;
        memcpy(forms[count].constants, launch.form, sizeof launch.form);
        size_t first = 0;
        while (memcmp(&forms[first], &forms[count], sizeof *forms) != 0)
            first++;
        count += first == count;
        RF_ONNX_REQUIRE(b, count <= MAX_FORMS, "the network needs more than %d different kernels",
                        MAX_FORMS);
    }
}

static void lower_all(rf_onnx_builder *b, const rf_onnx_model *model, const rf_onnx_shape *inputs) {
    rf_onnx_extent *extents = rf_onnx_take(b, model->value_count, sizeof *extents);
    begin(b, model, inputs);
    rf_onnx_halo_begin(b, model, extents);
    for (size_t i = 0; i < model->node_count; i++) {
        lower(b, &model->nodes[i]);
        rf_onnx_halo_follow(b, extents);
    }
    b->node = NULL;
    end(b, model);
    check_forms(b);
    rf_onnx_reuse_operands(b);
    rf_onnx_halo_end(b, model, extents);
}

static bool build(rf_onnx_builder *b, const rf_onnx_model *model, const rf_onnx_shape *inputs) {
    if (setjmp(b->refused))
        return b->node && rf_onnx_blame(b->node, b->err);
    lower_all(b, model, inputs);
    return true;
}

rf_onnx_program *rf_onnx_compile(const rf_onnx_model *model, const rf_onnx_shape *inputs,
                                 rf_error *err) {
    rf_onnx_program *program =
        rf_onnx_check(model, err) ? rf_calloc(1, sizeof *program, err) : NULL;
    if (!program)
        return NULL;
    program->arena.limit = max_program_bytes;
    rf_onnx_builder b = {program, &program->steps, model->summary.opset, .err = err};
    if (build(&b, model, inputs))
        return program;
    rf_onnx_program_free(program);
    return NULL;
}

const rf_onnx_report *rf_onnx_describe(const rf_onnx_program *program) {
    return &program->report;
}

void rf_onnx_program_free(rf_onnx_program *program) {
    if (program)
        rf_arena_free(&program->arena);
    free(program);
}
