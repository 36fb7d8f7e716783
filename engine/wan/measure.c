#include "engine/wan/measure.h"

#include "base/json.h"
#include "engine/wan/dit.h"

#include <stdio.h>
#include <string.h>

/* A tensor's first dimension and the product of the others. */
typedef struct {
    uint32_t rows, cols;
    rf_dtype dtype;
} matrix;

static bool matrix_of(const rf_network *n, const char *name, matrix *m, rf_error *err) {
    const rf_weight *w = rf_network_tensor(n, name, 2, err);
    if (w)
        *m = (matrix){(uint32_t)w->shape[0], (uint32_t)(w->count / w->shape[0]), w->dtype};
    return w != NULL;
}

static bool check_text_activation(const rf_network *n, rf_error *err) {
    const char *kind = cJSON_GetStringValue(rf_json_get(n->config, "feed_forward_proj"));
    return !kind || strcmp(kind, "gated-gelu") == 0 ||
           rf_fail(err, RF_INVALID, "%s: feed_forward_proj is \"%s\", and UMT5's is gated-gelu",
                   n->config_path, kind);
}

bool rf_umt5_measure(const rf_network *n, rf_umt5_dims *dims, rf_error *err) {
    matrix embedding, q, bias, ffn;
    double max_distance, epsilon;
    if (!matrix_of(n, "shared.weight", &embedding, err) ||
        !matrix_of(n, "encoder.block.0.layer.0.SelfAttention.q.weight", &q, err) ||
        !matrix_of(n, "encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight", &bias,
                   err) ||
        !matrix_of(n, "encoder.block.0.layer.1.DenseReluDense.wi_0.weight", &ffn, err) ||
        !rf_network_setting(n, "relative_attention_max_distance", 128, &max_distance, err) ||
        !rf_network_setting(n, "layer_norm_epsilon", 1e-6, &epsilon, err) ||
        !check_text_activation(n, err))
        return false;
    *dims = (rf_umt5_dims){.vocabulary = embedding.rows,
                           .width = embedding.cols,
                           .heads = bias.cols,
                           .head = q.rows / bias.cols,
                           .ffn = ffn.rows,
                           .buckets = bias.rows,
                           .max_distance = (uint32_t)max_distance,
                           .epsilon = (float)epsilon,
                           .dtype = ffn.dtype};
    while (rf_network_has(n, "encoder.block.%u.layer.0.SelfAttention.q.weight", dims->blocks))
        dims->blocks++;
    if (dims->blocks > 1 &&
        !rf_network_has(n, "encoder.block.1.layer.0.SelfAttention.relative_attention_bias.weight"))
        return rf_fail(err, RF_INVALID,
                       "%s is T5, with a position bias in its first block alone; Wan needs UMT5",
                       n->path);
    return true;
}

bool rf_dit_measure(const rf_network *n, rf_dit_dims *dims, rf_error *err) {
    if (rf_network_has(n, "head.modulation") ||
        rf_network_has(n, "model.diffusion_model.head.modulation"))
        return rf_fail(err, RF_INVALID,
                       "%s has Wan's original tensor names; use the model's -Diffusers release",
                       n->path);
    matrix patch, head, ffn, text, time;
    double head_width, epsilon;
    if (!matrix_of(n, "patch_embedding.weight", &patch, err) ||
        !matrix_of(n, "proj_out.weight", &head, err) ||
        !matrix_of(n, "blocks.0.ffn.net.0.proj.weight", &ffn, err) ||
        !matrix_of(n, "condition_embedder.text_embedder.linear_1.weight", &text, err) ||
        !matrix_of(n, "condition_embedder.time_embedder.linear_1.weight", &time, err) ||
        !rf_network_setting(n, "attention_head_dim", 128, &head_width, err) ||
        !rf_network_setting(n, "eps", 1e-6, &epsilon, err))
        return false;
    if (patch.cols != head.rows)
        return rf_fail(err, RF_INVALID,
                       "%s reads more than the latent, so it is not a text-to-video model",
                       n->path);
    *dims = (rf_dit_dims){.width = patch.rows,
                          .heads = head_width >= 1 ? patch.rows / (uint32_t)head_width : 0,
                          .ffn = ffn.rows,
                          .channels = head.rows / (RF_DIT_PATCH * RF_DIT_PATCH),
                          .text_width = text.cols,
                          .time_width = time.cols,
                          .epsilon = (float)epsilon,
                          .dtype = ffn.dtype};
    while (rf_network_has(n, "blocks.%u.scale_shift_table", dims->blocks))
        dims->blocks++;
    return true;
}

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
        matrix first;
        if (!matrix_of(n, name, &first, err))
            return false;
        dims->widths[i] = first.rows;
    }
    return true;
}

bool rf_vae_measure(const rf_network *n, rf_vae_dims *dims, rf_latent_statistics *statistics,
                    rf_error *err) {
    if (rf_network_has(n, "decoder.up_blocks.0.upsampler.resample.1.weight"))
        return rf_fail(err, RF_INVALID, "%s is Wan 2.2's VAE; this release runs Wan 2.1", n->path);
    matrix mix;
    if (!matrix_of(n, "post_quant_conv.weight", &mix, err))
        return false;
    *dims = (rf_vae_dims){.channels = mix.rows, .dtype = mix.dtype};
    return measure_stages(n, dims, err) &&
           read_statistic(n, "latents_mean", dims->channels, statistics->mean, err) &&
           read_statistic(n, "latents_std", dims->channels, statistics->deviation, err);
}
