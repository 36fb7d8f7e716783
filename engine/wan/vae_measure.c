#include "base/json.h"
#include "engine/wan/measure.h"

#include <stdio.h>

static bool read_statistic(const rf_network *n, const char *key, uint32_t channels, float *values,
                           rf_error *err) {
    const cJSON *list = rf_json_get(n->config, key), *item;
    uint32_t count = 0;
    cJSON_ArrayForEach(item, list)
        if (cJSON_IsNumber(item) && count < channels)
            values[count++] = (float)item->valuedouble;
    if (count == channels && (uint32_t)cJSON_GetArraySize(list) == channels)
        return true;
    return rf_fail(err, RF_INVALID, "%s needs a config.json whose %s lists %u numbers", n->path,
                   key, channels);
}

static bool measure_stages(const rf_network *n, rf_vae_dims *dims, rf_error *err) {
    while (rf_network_has(n, "decoder.up_blocks.0.resnets.%u.conv1.weight", dims->blocks_per_stage))
        dims->blocks_per_stage++;
    if (rf_network_has(n, "decoder.up_blocks.%d.resnets.0.conv1.weight", RF_VAE_STAGES) ||
        rf_network_has(n, "decoder.up_blocks.2.upsamplers.0.time_conv.weight") ||
        dims->blocks_per_stage > RF_VAE_MAX_BLOCKS || dims->channels > RF_VAE_MAX_CHANNELS)
        return rf_fail(err, RF_INVALID, "%s has more stages, blocks or channels than a Wan VAE",
                       n->path);
    for (uint32_t i = 0; i < RF_VAE_STAGES; i++) {
        char name[64];
        snprintf(name, sizeof name, "decoder.up_blocks.%u.resnets.0.conv1.weight", i);
        rf_matrix first;
        if (!rf_network_matrix(n, name, &first, err))
            return false;
        dims->widths[i] = first.rows;
    }
    return true;
}

bool rf_vae_measure(const rf_network *n, rf_vae_dims *dims, rf_latent_statistics *statistics,
                    rf_error *err) {
    if (rf_network_has(n, "decoder.up_blocks.0.upsampler.resample.1.weight"))
        return rf_fail(err, RF_INVALID, "%s is Wan 2.2's VAE; this release runs Wan 2.1", n->path);
    rf_matrix mix;
    if (!rf_network_matrix(n, "post_quant_conv.weight", &mix, err))
        return false;
    *dims = (rf_vae_dims){.channels = mix.rows, .dtype = mix.dtype, .patch = 1};
    return measure_stages(n, dims, err) &&
           read_statistic(n, "latents_mean", dims->channels, statistics->mean, err) &&
           read_statistic(n, "latents_std", dims->channels, statistics->deviation, err);
}
