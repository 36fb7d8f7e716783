#include "engine/gpu/layout_probe.h"

#include "base/alloc.h"
#include "base/log.h"
#include "engine/gpu/graph.h"

enum { MOST_ROWS = 16, MOST_DEPTH = 32 };

/* The shader's one buffer. */
typedef struct {
    float operands[2][MOST_ROWS][MOST_DEPTH];
    rf_fragment_sample seen[RF_FRAGMENT_USES];
    float sums[1 << RF_LANE_BITS][RF_MAX_FRAGMENT_LENGTH];
} probe;

/* Small whole numbers, so that every type holds them and their sums exactly. */
static void make_operands(probe *p) {
    uint32_t state = 1;
    for (uint32_t use = RF_LEFT; use <= RF_RIGHT; use++)
        for (uint32_t row = 0; row < MOST_ROWS; row++)
            for (uint32_t k = 0; k < MOST_DEPTH; k++) {
                state = state * 1664525 + 1013904223;
                p->operands[use][row][k] = (float)(state >> 28) - 8;
            }
}

static bool run(rf_device *device, const rf_kernel_set *set, const rf_shader *shader,
                rf_fragment_shape shape, probe *p, rf_error *err) {
    rf_graph *g = rf_graph_create(device, err);
    if (!g)
        return false;
    rf_graph_swap_set(g, set);
    rf_gpu_buffer buffer = rf_graph_buffer(g, sizeof *p);
    rf_graph_upload(g, buffer, p, sizeof *p);
    rf_kernel kernel = {shader, device->target.subgroup_size,
                        .constants = {shape.m, shape.n, shape.k}};
    rf_graph_dispatch(g, &(rf_dispatch){"probe", kernel, .groups = 1, .buffers = {buffer}});
    rf_graph_download(g, p, buffer, sizeof *p);
    bool ok = rf_graph_run(g, (rf_watch){0}, err);
    rf_graph_destroy(g);
    return ok;
}

static bool multiplies_rightly(const probe *p, const rf_matrix_layout *layout) {
    const rf_fragment_sample *seen = &p->seen[RF_SUMS];
    for (uint32_t lane = 0; lane < layout->lanes; lane++)
        for (uint32_t e = 0; e < seen->length; e++) {
            float want = 0;
            for (uint32_t k = 0; k < layout->shape.k; k++)
                want += p->operands[RF_LEFT][seen->elements[lane][e].row][k] *
                        p->operands[RF_RIGHT][seen->elements[lane][e].col][k];
            if (p->sums[lane][e] != want)
                return false;
        }
    return true;
}

bool rf_layout_probe(rf_device *device, const rf_kernel_set *set, const rf_shader *shader,
                     rf_fragment_shape shape, rf_matrix_layout *layout, bool *found,
                     rf_error *err) {
    probe *p = rf_calloc(1, sizeof *p, err);
    if (!p)
        return false;
    make_operands(p);
    bool ok = run(device, set, shader, shape, p, err);
    *layout = (rf_matrix_layout){device->target.subgroup_size, .shape = shape};
    *found = ok && rf_matrix_layout_fit(p->seen, layout) && multiplies_rightly(p, layout);
    free(p);
    if (ok || err->kind != RF_FATAL || err->cause == RF_CAUSE_DEVICE_LOST)
        return ok;
    rf_log(RF_LOG_WARNING, "device %d: %s", device->physical.info.index, err->message);
    return true;
}
