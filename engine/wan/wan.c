#include "engine/wan/wan.h"

#include "base/alloc.h"
#include "engine/latent.h"
#include "engine/wan/first_frame.h"
#include "engine/wan/lora.h"
#include "engine/wan/model.h"
#include "engine/wan/recipe.h"
#include "engine/wan/rehearsal.h"

static bool denoise_with(rf_graph *g, rf_wan_model *m, const rf_video_spec *spec,
                         rf_progress progress, rf_latent *latent, rf_error *err) {
    if (!rf_first_frame_check(&m->dims.dit, spec, err) ||
        (spec->first_frame.width && !rf_wan_model_open_decoder(m, err)))
        return false;
    rf_denoise_job job = {&m->dims,
                          spec,
                          .text = rf_network_source(&m->text),
                          .dits = {rf_network_source(&m->dits[0]), rf_network_source(&m->dits[1])},
                          .vae = rf_network_source(&m->vae),
                          .clip = rf_network_source(&m->clip),
                          .statistics = &m->statistics};
    if (!rf_wan_model_tokenize(m, spec->prompt, &job.prompts[0], err))
        return rf_wrap(err, "prompt");
    if (!rf_wan_model_tokenize(m, spec->negative_prompt, &job.prompts[1], err))
        return rf_wrap(err, "negative_prompt");
    if (!rf_wan_latent_for(spec, &m->dims.dit, latent, err) ||
        !rf_fit_denoise(g, &job, latent, err))
        return false;
    latent->values = rf_calloc(rf_latent_count(latent), sizeof *latent->values, err);
    return latent->values && rf_wan_denoise(g, &job, progress, latent, err);
}

static bool denoise(rf_device *device, const rf_model_paths *paths, const rf_video_spec *spec,
                    rf_progress progress, rf_latent *latent, rf_error *err) {
    *latent = (rf_latent){0};
    rf_wan_model m = {0};
    rf_graph *g = rf_graph_create(device, err);
    bool ok = g && rf_wan_model_locate(&m, paths, err) && rf_wan_model_open_denoiser(&m, err) &&
              denoise_with(g, &m, spec, progress, latent, err);
    rf_graph_destroy(g);
    rf_wan_model_close(&m);
    if (!ok) {
        free(latent->values);
        latent->values = NULL;
    }
    return ok;
}

static bool decode(rf_device *device, const rf_model_paths *paths, const rf_latent *latent,
                   rf_progress progress, rf_frame_sink sink, rf_error *err) {
    rf_wan_model m = {0};
    rf_decode_job job = {&m.dims.vae, rf_network_source(&m.vae), &m.statistics, latent};
    rf_graph *g = rf_graph_create(device, err);
    bool ok = g && rf_wan_model_locate(&m, paths, err);
    m.dims.dit.channels = (uint32_t)latent->shape[0];
    ok = ok && rf_wan_model_open_decoder(&m, err) && rf_wan_decode(g, &job, progress, sink, err);
    rf_graph_destroy(g);
    rf_wan_model_close(&m);
    return ok;
}

const rf_family rf_wan_family = {
    "wan",
    rf_wan_inspect,
    rf_wan_plan,
    denoise,
    .decode = decode,
    .fit_size = rf_wan_fit_size,
    .recipe_for_name = rf_wan_recipe_for_name,
    .is_lora = rf_wan_is_lora,
    .inspect_lora = rf_lora_inspect,
    .lora_warning = rf_lora_warning,
};
