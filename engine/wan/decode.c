#include "base/alloc.h"
#include "engine/latent.h"
#include "engine/ops/elements.h"
#include "engine/wan/report.h"
#include "engine/wan/stages.h"

typedef struct {
    rf_vae *vae;
    rf_tensor latent;
    uint8_t *pixels; /* room for the frames of one latent frame; NULL in a dry run */
    size_t frame_bytes;
    int frames_done, frames;
} decoder;

static bool deliver(const decoder *d, uint32_t count, rf_frame_sink sink, rf_error *err) {
    for (uint32_t i = 0; d->pixels && i < count; i++) {
        const uint8_t *frame = d->pixels + i * d->frame_bytes;
        for (size_t at = 3; at < d->frame_bytes; at += 4)
            if (!frame[at])
                return rf_fail(
                    err, RF_INVALID,
                    "frame %u is not finite: the latent or the VAE's weights are damaged",
                    d->frames_done + i + 1);
        if (!sink.write(sink.context, frame, err))
            return false;
    }
    return true;
}

static bool decode_frames(rf_graph *g, decoder *d, const int shape[4], rf_progress progress,
                          rf_frame_sink sink, rf_error *err) {
    uint32_t channels = (uint32_t)shape[0], length = (uint32_t)shape[1], width = (uint32_t)shape[3];
    uint32_t area = (uint32_t)shape[2] * width;
    for (uint32_t t = 0; t < length; t++) {
        rf_walk channels_last = {t * area, {{area, 1}, {channels, length * area}}};
        rf_tensor frame = rf_gather(g, d->latent, channels_last, channels);
        uint32_t count = rf_vae_decode(g, d->vae, frame, width, d->pixels);
        rf_leg leg = {progress, RF_PHASE_DECODE, d->frames_done, d->frames_done + (int)count,
                      d->frames};
        if (!rf_run_leg(g, leg, err) || !deliver(d, count, sink, err))
            return false;
        d->frames_done = leg.to;
    }
    return true;
}

static bool prepare(rf_graph *g, decoder *d, const rf_decode_job *job, rf_error *err) {
    const int *shape = job->latent->shape;
    if ((uint32_t)shape[0] != job->dims->channels)
        return rf_fail(err, RF_INVALID, "the latent has %d channels, and the VAE reads %u",
                       shape[0], job->dims->channels);
    size_t stride = (size_t)rf_vae_side_stride(job->dims);
    d->frame_bytes = shape[2] * stride * shape[3] * stride * 4;
    d->frames = 1 + (shape[1] - 1) * RF_VAE_TIME_STRIDE;
    if (!rf_graph_is_dry(g)) {
        d->pixels = rf_calloc(RF_VAE_TIME_STRIDE, d->frame_bytes, err);
        if (!d->pixels)
            return false;
    }
    d->latent = rf_tensor_upload(g, job->latent->values, RF_DTYPE_F32, 1,
                                 (uint32_t)rf_latent_count(job->latent));
    rf_graph_settle(g, d->latent.at);
    d->vae = rf_vae_load(g, job->source, job->dims, job->statistics, err);
    return d->vae != NULL;
}

bool rf_wan_decode(rf_graph *g, const rf_decode_job *job, rf_progress progress, rf_frame_sink sink,
                   rf_error *err) {
    decoder d = {0};
    bool ok = prepare(g, &d, job, err) && rf_run_phase(g, progress, RF_PHASE_LOAD, err) &&
              decode_frames(g, &d, job->latent->shape, progress, sink, err);
    free(d.vae);
    free(d.pixels);
    return ok;
}
