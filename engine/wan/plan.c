#include "base/numbers.h"
#include "engine/gpu/pool.h"
#include "engine/wan/course.h"
#include "engine/wan/first_frame.h"
#include "engine/wan/rehearsal.h"
#include "engine/wan/wan.h"

static const rf_latent_statistics unread_statistics;

typedef struct {
    const rf_video_spec *spec;
    rf_engine_stage stage;
    rf_tier tier;
    rf_wan_dims dims;
    rf_census censuses[RF_WAN_NETWORKS];
    rf_latent latent;
} question;

/* A shorter prompt needs less, but its buffers fall differently into the blocks that small ones
 * share, and may open another in each pool. */
static uint64_t room_for_any_prompt(uint64_t peak_bytes) {
    return 2 * rf_pool_shared_block_bytes(peak_bytes);
}

/* Plans for prompts of full length, since no tokenizer is at hand. */
static bool dry_denoise(rf_graph *g, const question *q, rf_dit_streaming streaming,
                        rf_graph_totals *totals, rf_error *err) {
    rf_denoise_job job = {&q->dims,
                          q->spec,
                          {{.count = RF_WAN_TEXT_ROWS}, {.count = RF_WAN_TEXT_ROWS}},
                          .text = rf_census_source(&q->censuses[RF_WAN_TEXT]),
                          .dits = {rf_census_source(&q->censuses[RF_WAN_DIT]),
                                   rf_census_source(&q->censuses[RF_WAN_SECOND_DIT])},
                          .vae = rf_census_source(&q->censuses[RF_WAN_VAE]),
                          .clip = rf_census_source(&q->censuses[RF_WAN_CLIP]),
                          .statistics = &unread_statistics,
                          .streaming = streaming};
    if (!rf_first_frame_check(&q->dims.dit, q->spec, err) ||
        !rf_rehearse_denoise(g, &job, &q->latent, totals, err))
        return false;
    totals->peak_bytes += room_for_any_prompt(totals->peak_bytes);
    return true;
}

static bool dry_decode(rf_graph *g, const question *q, rf_graph_totals *totals, rf_error *err) {
    rf_decode_job job = {&q->dims.vae, rf_census_source(&q->censuses[RF_WAN_VAE]),
                         .statistics = &unread_statistics, .latent = &q->latent};
    bool ok = rf_wan_decode(g, &job, (rf_progress){0}, (rf_frame_sink){0}, err);
    *totals = rf_graph_measure(g);
    return ok;
}

static bool dry_run(const question *q, uint64_t budget_bytes, rf_dit_streaming streaming,
                    rf_graph_totals *totals, rf_error *err) {
    rf_graph *g = rf_graph_create_dry(q->tier, err);
    if (!g)
        return false;
    rf_graph_limit(g, budget_bytes);
    bool ok = q->stage == RF_ENGINE_DENOISE ? dry_denoise(g, q, streaming, totals, err)
                                            : dry_decode(g, q, totals, err);
    rf_graph_destroy(g);
    return ok;
}

bool rf_wan_plan(const cJSON *dimensions, const rf_video_spec *spec, rf_engine_stage stage,
                 rf_tier tier, rf_stage_plan *plan, rf_error *err) {
    question q = {spec, stage, .tier = tier};
    rf_course course;
    if (!rf_wan_dims_read(dimensions, &q.dims, err) ||
        (stage == RF_ENGINE_DENOISE && !rf_course_init(&course, &q.dims, spec, err)) ||
        !rf_wan_latent_for(spec, &q.dims.dit, &q.latent, err))
        return false;
    for (rf_wan_network network = 0; network < RF_WAN_NETWORKS; network++)
        q.censuses[network] = rf_wan_census(dimensions, &q.dims, network);

    /* The least counts on no host memory, so that it holds on any host. */
    rf_dit_streaming from_files = {.blocks = q.dims.dit.blocks};
    rf_dit_streaming from_host = {q.dims.dit.blocks, UINT64_MAX};
    rf_graph_totals fastest, smallest, streamed = {0};
    if (!dry_run(&q, UINT64_MAX, (rf_dit_streaming){0}, &fastest, err) ||
        !dry_run(&q, 1, from_files, &smallest, err) ||
        (stage == RF_ENGINE_DENOISE && !dry_run(&q, UINT64_MAX, from_host, &streamed, err)))
        return false;
    const int *shape = q.latent.shape;
    *plan = (rf_stage_plan){.device_bytes = fastest.peak_bytes,
                            .least_bytes = RF_MIN(smallest.peak_bytes, fastest.peak_bytes),
                            .host_bytes = streamed.host_bytes,
                            .passes = stage == RF_ENGINE_DENOISE ? rf_course_passes(&course) : 1,
                            .tokens = (uint64_t)shape[1] * shape[2] * shape[3] / RF_DIT_PATCH_AREA,
                            .flop = fastest.flop};
    return true;
}
