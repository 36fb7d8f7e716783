#include "base/numbers.h"
#include "engine/latent.h"
#include "engine/ops/elements.h"
#include "engine/sample/noise.h"
#include "engine/sample/sampler.h"
#include "engine/wan/dit.h"
#include "engine/wan/report.h"
#include "engine/wan/stages.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    rf_dit *dit;
    rf_dit_layout layout;
    rf_operand texts[2];
    double guidance;
} denoiser;

bool rf_wan_latent_for(const rf_video_spec *spec, uint32_t channels, rf_latent *latent,
                       rf_error *err) {
    int side = RF_VAE_SIDE_STRIDE * RF_DIT_PATCH;
    if (spec->width < side || spec->height < side || spec->width % side || spec->height % side ||
        spec->frames % RF_VAE_TIME_STRIDE != 1)
        return rf_fail(err, RF_INVALID, "%dx%dx%d: sides must be multiples of %d, and frames %dk+1",
                       spec->width, spec->height, spec->frames, side, RF_VAE_TIME_STRIDE);
    *latent =
        (rf_latent){.shape = {(int)channels, spec->frames / RF_VAE_TIME_STRIDE + 1,
                              spec->height / RF_VAE_SIDE_STRIDE, spec->width / RF_VAE_SIDE_STRIDE}};
    double bytes = sizeof(float);
    for (size_t i = 0; i < RF_COUNT(latent->shape); i++)
        bytes *= latent->shape[i];
    return bytes < UINT32_MAX || rf_fail(err, RF_INVALID, "%dx%dx%d is too large for one video",
                                         spec->width, spec->height, spec->frames);
}

static bool is_guided(double guidance) {
    return guidance != 1;
}

static rf_tensor guided_velocity(rf_graph *g, const denoiser *d, const rf_sampler *s) {
    double timestep = rf_schedule_timestep(&s->schedule, s->step);
    rf_tensor wanted = rf_dit_predict(g, d->dit, &d->layout, s->x, timestep, d->texts[0]);
    if (!is_guided(d->guidance))
        return wanted;
    rf_tensor unwanted = rf_dit_predict(g, d->dit, &d->layout, s->x, timestep, d->texts[1]);
    return rf_combine(g, (rf_sum){{{d->guidance, wanted}, {1 - d->guidance, unwanted}}});
}

/* The text encoder has left the device before the DiT arrives. */
static bool prepare(rf_graph *g, denoiser *d, const rf_denoise_job *job, rf_grid grid,
                    rf_progress progress, rf_error *err) {
    size_t count = is_guided(d->guidance) ? 2 : 1;
    rf_tensor encodings[2];
    rf_umt5_encode(g, job->text_source, job->text_dims, job->prompts, encodings, count);
    for (size_t i = 0; i < count; i++)
        rf_graph_settle(g, encodings[i].at);
    if (!rf_run_phase(g, progress, RF_PHASE_TEXT, err))
        return false;

    d->dit = rf_dit_load(g, job->dit_source, job->dit_dims, err);
    if (!d->dit)
        return false;
    d->layout = rf_dit_lay_out(g, d->dit, grid);
    for (size_t i = 0; i < count; i++)
        d->texts[i] = rf_dit_embed_text(g, d->dit, encodings[i]);
    return rf_run_phase(g, progress, RF_PHASE_LOAD, err);
}

static bool check_finite(const rf_latent *latent, int step, rf_error *err) {
    size_t count = latent->values ? rf_latent_count(latent) : 0;
    for (size_t i = 0; i < count; i++)
        if (!isfinite(latent->values[i]))
            return rf_fail(err, RF_INVALID,
                           "the latent is not finite after step %d: the weights are damaged, or "
                           "the guidance is too strong",
                           step);
    return true;
}

static bool sample(rf_graph *g, const denoiser *d, rf_schedule schedule, uint64_t seed,
                   rf_progress progress, rf_latent *latent, rf_error *err) {
    size_t count = rf_latent_count(latent);
    float *noise = rf_graph_host_memory(g, count * sizeof *noise);
    if (noise)
        rf_noise_fill(noise, count, seed);
    rf_sampler s =
        rf_sampler_start(g, schedule, rf_tensor_upload(g, noise, RF_DTYPE_F32, 1, (uint32_t)count));
    while (s.step < schedule.steps) {
        rf_sampler_advance(g, &s, guided_velocity(g, d, &s));
        rf_tensor_download(g, latent->values, s.x);
        rf_leg leg = {progress, RF_PHASE_SAMPLE, s.step - 1, s.step, schedule.steps};
        if (!rf_run_leg(g, leg, err) || !check_finite(latent, s.step, err))
            return false;
    }
    return true;
}

bool rf_wan_denoise(rf_graph *g, const rf_denoise_job *job, rf_progress progress, rf_latent *latent,
                    rf_error *err) {
    const rf_video_spec *spec = job->spec;
    rf_schedule schedule;
    denoiser d = {.guidance = spec->cfg};
    bool ok = rf_schedule_init(&schedule, spec->sampler, spec->steps, spec->shift, err) &&
              prepare(g, &d, job, rf_dit_grid(latent), progress, err) &&
              sample(g, &d, schedule, spec->seed, progress, latent, err);
    free(d.dit);
    return ok;
}
