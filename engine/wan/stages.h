/* Wan's two stages, on a graph that serves nothing else. On a dry graph they only measure. */
#ifndef RF_ENGINE_WAN_STAGES_H
#define RF_ENGINE_WAN_STAGES_H

#include "engine/family.h"
#include "engine/wan/umt5.h"
#include "engine/wan/vae.h"

typedef struct {
    const rf_umt5_dims *text_dims;
    const rf_dit_dims *dit_dims;
    rf_source text_source, dit_source;
    rf_tokens prompts[2]; /* the prompt and the negative one, which stand in for the spec's */
    const rf_video_spec *spec;
} rf_denoise_job;

/* The shape of a video's latent, with no values. Refuses sizes that Wan cannot make. */
bool rf_wan_latent_for(const rf_video_spec *spec, uint32_t channels, rf_latent *latent,
                       rf_error *err);

/* Encodes the prompts and samples. The caller gives the latent its shape and room for its values.
 */
bool rf_wan_denoise(rf_graph *g, const rf_denoise_job *job, rf_progress progress, rf_latent *latent,
                    rf_error *err);

typedef struct {
    const rf_vae_dims *dims;
    rf_source source;
    const rf_latent_statistics *statistics;
    const rf_latent *latent;
} rf_decode_job;

bool rf_wan_decode(rf_graph *g, const rf_decode_job *job, rf_progress progress, rf_frame_sink sink,
                   rf_error *err);

#endif
