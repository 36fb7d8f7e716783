/* Attention with one head that is too wide for the registers of attention.h's kernels. It is two
 * products with a softmax between them, which store the scores of a few queries at a time. */
#ifndef RF_ENGINE_OPS_WIDE_ATTENTION_H
#define RF_ENGINE_OPS_WIDE_ATTENTION_H

#include "engine/ops/tensor.h"

/* softmax(q * transpose(k) / sqrt(columns)) * v, with room for about `scores` at once. */
rf_tensor rf_wide_attention(rf_graph *g, rf_tensor q, rf_tensor k, rf_tensor v, uint32_t scores);

#endif
