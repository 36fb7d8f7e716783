#include "base/numbers.h"
#include "engine/gpu/pool.h"
#include "engine/wan/denoiser.h"
#include "engine/wan/wan.h"

static const rf_latent_statistics unread_statistics;

/* Steps of one expert and one kind of guidance ask for the same buffers in the same order. After
 * this many the pool has stopped growing, and the rest need only be counted. */
enum { STEPS_TO_REHEARSE = 3 };

typedef struct {
    int runs;
    double flop; /* of the latest */
} step_kind;

static bool rehearse(rf_denoiser *d, double *skipped_flop, rf_error *err) {
    step_kind kinds[2][RF_GUIDANCES] = {0};
    int last = d->course.schedule.steps - 1;
    for (int i = 0; i <= last; i++) {
        rf_course_step step = rf_course_at(&d->course, i);
        step_kind *kind = &kinds[step.expert][step.guidance];
        if (kind->runs == STEPS_TO_REHEARSE && i != last) {
            *skipped_flop += kind->flop;
            continue;
        }
        double before = rf_graph_measure(d->g).flop;
        d->sampler.step = i;
        if (!rf_denoiser_step(d, err))
            return false;
        *kind = (step_kind){kind->runs + 1, rf_graph_measure(d->g).flop - before};
    }
    return true;
}

/* Plans for prompts of full length, since no tokenizer is at hand. */
static bool dry_denoise(rf_graph *g, const rf_wan_dims *dims, const rf_census *censuses,
                        const rf_video_spec *spec, rf_latent *latent, double *skipped_flop,
                        rf_error *err) {
    if (!rf_first_frame_check(&dims->dit, spec, err))
        return false;
    rf_denoise_job job = {dims,
                          spec,
                          {{.count = RF_WAN_TEXT_ROWS}, {.count = RF_WAN_TEXT_ROWS}},
                          .text = rf_census_source(&censuses[RF_WAN_TEXT]),
                          .dits = {rf_census_source(&censuses[RF_WAN_DIT]),
                                   rf_census_source(&censuses[RF_WAN_SECOND_DIT])},
                          .vae = rf_census_source(&censuses[RF_WAN_VAE]),
                          .clip = rf_census_source(&censuses[RF_WAN_CLIP]),
                          .statistics = &unread_statistics};
    rf_denoiser d;
    bool ok = rf_denoiser_start(&d, g, &job, (rf_progress){0}, latent, err) &&
              rehearse(&d, skipped_flop, err);
    rf_denoiser_end(&d);
    return ok;
}

static bool dry_decode(rf_graph *g, const rf_wan_dims *dims, const rf_census *censuses,
                       const rf_latent *latent, rf_error *err) {
    rf_decode_job job = {&dims->vae, rf_census_source(&censuses[RF_WAN_VAE]), &unread_statistics,
                         latent};
    return rf_wan_decode(g, &job, (rf_progress){0}, (rf_frame_sink){0}, err);
}

/* A shorter prompt needs less, but its buffers fall differently into the blocks that small ones
 * share, and may open another in each pool. */
static uint64_t room_for_any_prompt(uint64_t peak_bytes) {
    return 2 * rf_pool_shared_block_bytes(peak_bytes);
}

typedef struct {
    const cJSON *dimensions;
    const rf_video_spec *spec;
    rf_engine_stage stage;
    rf_tier tier;
    rf_wan_dims dims;
    rf_latent latent;
} question;

static bool dry_run(question *q, uint64_t budget_bytes, rf_graph_totals *totals, rf_error *err) {
    rf_graph *g = rf_graph_create_dry(q->tier, err);
    if (!g)
        return false;
    rf_graph_limit(g, budget_bytes);
    rf_census censuses[RF_WAN_NETWORKS];
    for (rf_wan_network network = 0; network < RF_WAN_NETWORKS; network++)
        censuses[network] = rf_wan_census(q->dimensions, &q->dims, network);
    double skipped_flop = 0;
    bool ok = q->stage == RF_ENGINE_DENOISE
                  ? dry_denoise(g, &q->dims, censuses, q->spec, &q->latent, &skipped_flop, err)
                  : dry_decode(g, &q->dims, censuses, &q->latent, err);
    *totals = rf_graph_measure(g);
    rf_graph_destroy(g);
    totals->flop += skipped_flop;
    if (q->stage == RF_ENGINE_DENOISE)
        totals->peak_bytes += room_for_any_prompt(totals->peak_bytes);
    return ok;
}

bool rf_wan_plan(const cJSON *dimensions, const rf_video_spec *spec, rf_engine_stage stage,
                 rf_tier tier, rf_stage_plan *plan, rf_error *err) {
    question q = {dimensions, spec, stage, .tier = tier};
    rf_graph_totals fastest, smallest;
    if (!rf_wan_dims_read(dimensions, &q.dims, err) ||
        !rf_wan_latent_for(spec, &q.dims.dit, &q.latent, err) ||
        !dry_run(&q, UINT64_MAX, &fastest, err) || !dry_run(&q, 1, &smallest, err))
        return false;
    const int *shape = q.latent.shape;
    *plan = (rf_stage_plan){.device_bytes = fastest.peak_bytes,
                            .least_bytes = RF_MIN(smallest.peak_bytes, fastest.peak_bytes),
                            .tokens = (uint64_t)shape[1] * shape[2] * shape[3] / RF_DIT_PATCH_AREA,
                            .flop = fastest.flop};
    return true;
}
