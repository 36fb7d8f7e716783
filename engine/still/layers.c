#include "engine/still/layers.h"

#include "engine/ops/heads.h"
#include "engine/ops/quantize.h"

#include <math.h>

rf_operand rf_normed_heads(rf_graph *g, rf_operand x, uint32_t first, rf_tensor norm,
                           rf_positions positions, const rf_still_dims *dims) {
    return rf_heads(g, x,
                    (rf_head_steps){dims->width / dims->head, dims->head, first, .scale = norm,
                                    .epsilon = (float)dims->epsilon, .turns = positions.turns,
                                    .half_split = positions.half_split});
}

rf_qkv rf_project_qkv(rf_graph *g, rf_operand x, const rf_normed_attention *w,
                      rf_positions positions, const rf_still_dims *dims) {
    rf_operand q = rf_normed_heads(g, rf_project(g, x, &w->q), 0, w->q_norm, positions, dims);
    rf_operand k = rf_normed_heads(g, rf_project(g, x, &w->k), 0, w->k_norm, positions, dims);
    return (rf_qkv){q, k, rf_project(g, x, &w->v)};
}

rf_operand rf_attend(rf_graph *g, rf_qkv x, const rf_layer *projection, const rf_still_dims *dims) {
    rf_attention_options options = {dims->width / dims->head, 1 / sqrtf((float)dims->head),
                                    .fast = projection->int8};
    return rf_attention(g, x.q, x.k, x.v, options);
}

rf_operand rf_glu_for(rf_graph *g, rf_glu_inputs x, const rf_layer *layer) {
    return layer->int8 ? rf_quantize_glu(g, &x) : rf_glu(g, &x);
}

rf_tensor rf_scaled_norm(rf_graph *g, rf_tensor norm, rf_tensor scale) {
    return rf_multiply(g, 1, scale, norm, (rf_blocks){1, 1, .result_rows = 1}, norm);
}
