#include "base/numbers.h"
#include "engine/wan/dit.h"
#include "engine/wan/stages.h"
#include "engine/wan/wan.h"

/* By then the sampler holds all the history that it ever will. */
enum { STEPS_TO_PLAN = 5 };

/* Plans for prompts of full length, since no tokenizer is at hand. */
static bool dry_denoise(rf_graph *g, const rf_wan_dims *dims, const rf_video_spec *spec,
                        rf_latent *latent, rf_error *err) {
    rf_denoise_job job = {&dims->text,
                          &dims->dit,
                          rf_source_without_data(&dims->text.dtype),
                          rf_source_without_data(&dims->dit.dtype),
                          {{.count = RF_WAN_TEXT_ROWS}, {.count = RF_WAN_TEXT_ROWS}},
                          spec};
    return rf_wan_denoise(g, &job, (rf_progress){0}, latent, err);
}

static bool dry_decode(rf_graph *g, const rf_wan_dims *dims, const rf_latent *latent,
                       rf_error *err) {
    static const rf_latent_statistics unread;
    rf_decode_job job = {&dims->vae, rf_source_without_data(&dims->vae.dtype), &unread, latent};
    return rf_wan_decode(g, &job, (rf_progress){0}, (rf_frame_sink){0}, err);
}

static bool dry_run(const rf_wan_dims *dims, rf_video_spec spec, int steps, rf_engine_stage stage,
                    rf_tier tier, rf_stage_plan *plan, rf_error *err) {
    rf_latent latent;
    if (!rf_wan_latent_for(&spec, dims->dit.channels, &latent, err))
        return false;
    rf_graph *g = rf_graph_create_dry(tier, err);
    if (!g)
        return false;
    spec.steps = steps;
    bool ok = stage == RF_ENGINE_DENOISE ? dry_denoise(g, dims, &spec, &latent, err)
                                         : dry_decode(g, dims, &latent, err);
    rf_graph_totals totals = rf_graph_measure(g);
    rf_graph_destroy(g);
    uint64_t values = (uint64_t)latent.shape[1] * latent.shape[2] * latent.shape[3];
    *plan = (rf_stage_plan){totals.peak_bytes, values / RF_DIT_PATCH / RF_DIT_PATCH, totals.flop};
    return ok;
}

bool rf_wan_plan(const cJSON *dimensions, const rf_video_spec *spec, rf_engine_stage stage,
                 rf_tier tier, rf_stage_plan *plan, rf_error *err) {
    rf_wan_dims dims;
    int steps = RF_MIN(spec->steps, STEPS_TO_PLAN);
    if (!rf_wan_dims_read(dimensions, &dims, err) ||
        !dry_run(&dims, *spec, steps, stage, tier, plan, err))
        return false;
    if (stage == RF_ENGINE_DECODE || steps == spec->steps)
        return true;

    rf_stage_plan one_step;
    if (!dry_run(&dims, *spec, 1, stage, tier, &one_step, err))
        return false;
    plan->flop += (plan->flop - one_step.flop) / (steps - 1) * (spec->steps - steps);
    return true;
}
