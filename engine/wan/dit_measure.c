#include "engine/wan/dit.h"
#include "engine/wan/measure.h"

bool rf_dit_measure(const rf_network *n, rf_dit_dims *dims, rf_error *err) {
    if (rf_network_has(n, "head.modulation") ||
        rf_network_has(n, "model.diffusion_model.head.modulation"))
        return rf_fail(err, RF_INVALID,
                       "%s has Wan's original tensor names; use the model's -Diffusers release",
                       n->path);
    rf_matrix patch, head, ffn, text, time;
    double head_width, epsilon;
    if (!rf_network_matrix(n, "patch_embedding.weight", &patch, err) ||
        !rf_network_matrix(n, "proj_out.weight", &head, err) ||
        !rf_network_matrix(n, "blocks.0.ffn.net.0.proj.weight", &ffn, err) ||
        !rf_network_matrix(n, "condition_embedder.text_embedder.linear_1.weight", &text, err) ||
        !rf_network_matrix(n, "condition_embedder.time_embedder.linear_1.weight", &time, err) ||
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
