/* Operands as int8, for faster products: see shaders/quantize.comp. The values are rotated, so they
 * are fit only to be multiplied by each other. */
#ifndef RF_ENGINE_OPS_QUANTIZE_H
#define RF_ENGINE_OPS_QUANTIZE_H

#include "engine/ops/tensor.h"

/* Whether the graph's device can multiply rows of this length in int8. */
bool rf_can_quantize(const rf_graph *g, uint32_t cols);

/* The two sides of a linear layer. */
rf_operand rf_quantize_inputs(rf_graph *g, rf_operand x);
rf_operand rf_quantize_weights(rf_graph *g, rf_operand weights);

#endif
