#include "engine/gpu/layout_probe.h"

#include "engine/gpu/context.h"
#include "engine/gpu/graph.h"
#include "shaders/shaders.h"

enum { LANES = 32, SIDE = 16, PAIRS = 8, DOWN = 8 * SIDE, ACROSS = 8 };

/* Where each of a lane's pairs lies, from its first. */
static const uint32_t pair_offsets[PAIRS] = {0, ACROSS, DOWN, DOWN + ACROSS, 0, ACROSS, 0, DOWN};

bool rf_probe_quad_layout(rf_device *device, bool *matches, rf_error *err) {
    const rf_target *target = &device->target;
    *matches = target->subgroup_size == LANES && device->physical.offers_16x8x16[target->tier];
    if (!*matches)
        return true;

    rf_graph *g = rf_graph_create(device, err);
    if (!g)
        return false;
    uint32_t seen[LANES][2 * PAIRS] = {0};
    rf_buffer result = rf_graph_buffer(g, sizeof seen);
    const rf_shader *shader =
        target->tier == RF_TIER_COOP ? &rf_shader_layout_probe_bf16 : &rf_shader_layout_probe_f16;
    rf_graph_dispatch(
        g, &(rf_dispatch){"probe", {shader, .threads = LANES}, .groups = 1, .buffers = {result}});
    rf_graph_download(g, seen, result, sizeof seen);
    bool ok = rf_graph_run(g, (rf_watch){0}, err);
    rf_graph_destroy(g);

    for (uint32_t lane = 0; lane < LANES; lane++)
        for (uint32_t e = 0; e < 2 * PAIRS; e++)
            *matches &=
                seen[lane][e] == lane / 4 * SIDE + lane % 4 * 2 + pair_offsets[e / 2] + e % 2;
    return ok;
}
