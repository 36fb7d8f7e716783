#include "engine/ops/quantize.h"

#include "base/numbers.h"
#include "engine/ops/dispatch.h"
#include "shaders/shaders.h"

#include <assert.h>
#include <string.h>

enum { LEAST_ROTATION = 128 }; /* in columns */
enum { OWN_VALUES = 4 };       /* of shaders/quantize.comp: where those of its gated form begin */
enum { USUAL_THREADS = 192 };  /* per workgroup, unless one row takes more */

/* Devices allow as few as 32 subgroups to a workgroup. */
static uint32_t most_threads(const rf_graph *g) {
    return RF_MIN(512, 32 * rf_graph_target(g)->subgroup_size);
}

bool rf_can_quantize(const rf_graph *g, uint32_t cols) {
    return rf_graph_target(g)->int8_depth && cols % LEAST_ROTATION == 0 &&
           cols <= most_threads(g) * RF_PANEL;
}

uint32_t rf_rotation_block(uint32_t cols) {
    return cols / RF_PANEL % 8 ? 4 : 8;
}

rf_operand rf_int8_operand_create(rf_graph *g, uint32_t rows, uint32_t cols) {
    rf_operand y = rf_operand_create(g, rows, cols / 2 + RF_PANEL); /* the last holds the scales */
    y.cols = cols;
    y.int8 = true;
    return y;
}

/* `d` has what is particular to a form of shaders/quantize.comp. */
static rf_operand quantize(rf_graph *g, uint32_t rows, uint32_t cols, rf_dispatch d) {
    assert(rf_can_quantize(g, cols));
    uint32_t panels = cols / RF_PANEL, block = rf_rotation_block(cols);
    uint32_t threads_per_row = 4 * panels / block;
    uint32_t rows_per_group = RF_MAX(1, RF_MIN(USUAL_THREADS, most_threads(g)) / threads_per_row);
    rf_operand y = rf_int8_operand_create(g, rows, cols);

    d.kernel.shader = &rf_shader_quantize;
    d.kernel.threads = (uint32_t)rf_round_up((uint64_t)rows_per_group * threads_per_row,
                                             rf_graph_target(g)->subgroup_size);
    d.kernel.constants[RF_ROTATION_BLOCK] = block;
    d.groups = rf_ceil_div(rows, rows_per_group);
    memcpy(d.values, (uint32_t[]){rows, panels, y.stride, rows_per_group},
           OWN_VALUES * sizeof *d.values);
    d.buffers[0] = y.at;
    rf_dispatch_groups(g, d);
    return y;
}

rf_operand rf_quantize(rf_graph *g, rf_operand x, uint32_t fragments) {
    assert(!x.int8);
    return quantize(g, x.rows, x.cols,
                    (rf_dispatch){"quantize", .kernel.constants = {0, fragments},
                                  .buffers = {[1] = x.at}, .bytes = 3.0 * x.rows * x.cols});
}

rf_operand rf_quantize_glu(rf_graph *g, const rf_glu_inputs *x) {
    rf_operand before = x->before, gate = x->gate.x, up = x->up.x;
    uint32_t cols = before.cols + x->cols;
    if ((x->gate.first | x->up.first) % RF_PANEL ||
        before.cols / RF_PANEL % rf_rotation_block(cols))
        return rf_quantize(g, rf_glu(g, x), 0);
    return quantize(g, up.rows, cols,
                    (rf_dispatch){"glu", .kernel.constants = {0, 0, true, x->kind},
                                  .values = {[OWN_VALUES] = before.cols / RF_PANEL,
                                             gate.stride,
                                             x->gate.first / RF_PANEL,
                                             up.stride,
                                             x->up.first / RF_PANEL},
                                  .buffers = {[1] = before.at, gate.at, up.at},
                                  .bytes = up.rows * (5.0 * x->cols + 3.0 * before.cols)});
}

rf_tensor rf_column_statistics(rf_graph *g, rf_operand x) {
    rf_tensor y = rf_tensor_create(g, 2, x.cols);
    rf_dispatch_groups(g, (rf_dispatch){"statistics",
                                        {&rf_shader_column_statistics, .threads = 1024},
                                        x.cols / RF_PANEL,
                                        .values = {x.rows, x.cols, x.stride},
                                        .buffers = {y.at, x.at},
                                        .bytes = 2.0 * x.rows * x.cols});
    return y;
}

rf_operand rf_quantize_heads(rf_graph *g, rf_operand x, rf_tensor statistics) {
    enum { HEAD = 128, ROWS_PER_GROUP = 64 };
    uint32_t heads = x.cols / HEAD;
    rf_operand y = rf_operand_create(g, x.rows, x.cols / 2 + 2 * heads); /* and a scale for each */
    rf_kernel kernel = {
        &rf_shader_quantize_heads, 4 * ROWS_PER_GROUP,
        .constants = {0, statistics.at.id != 0, [RF_ROTATION_BLOCK] = HEAD / RF_PANEL}};
    rf_dispatch_groups(
        g, (rf_dispatch){"quantize heads", kernel, heads * rf_ceil_div(x.rows, ROWS_PER_GROUP),
                         .values = {x.rows, heads, x.stride},
                         .buffers = {y.at, x.at, statistics.at}, .bytes = 3.0 * x.rows * x.cols});
    return y;
}

rf_operand rf_quantize_values(rf_graph *g, rf_operand x, rf_tensor statistics) {
    enum { KEYS_PER_PANEL = 2 * RF_PANEL, VALUES_PER_THREAD = 32 };
    uint32_t keys = (uint32_t)rf_round_up(x.rows, KEYS_PER_PANEL);
    rf_operand y = rf_operand_create(g, x.cols, keys / 2);
    rf_dispatch_items(g, (uint64_t)keys * x.cols / VALUES_PER_THREAD,
                      (rf_dispatch){"quantize values", .kernel.shader = &rf_shader_quantize_values,
                                    .values = {x.rows, x.cols, x.stride},
                                    .buffers = {y.at, x.at, statistics.at},
                                    .bytes = 3.0 * x.rows * x.cols});
    return y;
}
