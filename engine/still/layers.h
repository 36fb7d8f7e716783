/* Parts that the image families' DiTs have in common. */
#ifndef RF_ENGINE_STILL_LAYERS_H
#define RF_ENGINE_STILL_LAYERS_H

#include "engine/ops/attention.h"
#include "engine/ops/glu.h"
#include "engine/still/still.h"

enum { RF_TIMESTEP_WAVES = 256 }; /* the width of a timestep's sinusoids */

/* Attention with an RMS norm on each head's queries and keys. */
typedef struct {
    rf_layer q, k, v, out;
    rf_tensor q_norm, k_norm;
} rf_normed_attention;

typedef struct {
    rf_tensor turns;
    bool half_split; /* as in rf_head_steps */
} rf_positions;

typedef struct {
    rf_operand q, k, v;
} rf_qkv;

/* RoPE(RMSNorm(head)), of the heads that begin at this column of x. */
rf_operand rf_normed_heads(rf_graph *g, rf_operand x, uint32_t first, rf_tensor norm,
                           rf_positions positions, const rf_still_dims *dims);
rf_qkv rf_project_qkv(rf_graph *g, rf_operand x, const rf_normed_attention *w,
                      rf_positions positions, const rf_still_dims *dims);
/* The scores are in int8 if the layer that projected them is. */
rf_operand rf_attend(rf_graph *g, rf_qkv x, const rf_layer *projection, const rf_still_dims *dims);

/* norm * (1 + scale): a modulation's scale, folded into a norm's weights. */
rf_tensor rf_scaled_norm(rf_graph *g, rf_tensor norm, rf_tensor scale);

/* The unit, in the form that the layer reads. */
rf_operand rf_glu_for(rf_graph *g, rf_glu_inputs x, const rf_layer *layer);

#endif
