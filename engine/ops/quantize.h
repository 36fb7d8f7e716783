/* Operands as int8, for faster products: see shaders/quantize.comp. The values are rotated, so they
 * are fit only to be multiplied by each other. */
#ifndef RF_ENGINE_OPS_QUANTIZE_H
#define RF_ENGINE_OPS_QUANTIZE_H

#include "engine/ops/glu.h"

/* Whether the graph's device can multiply rows of this length in int8. */
bool rf_can_quantize(const rf_graph *g, uint32_t cols);

/* For kernels that include shaders/rotation.glsl: which of their constants is its BLOCK, the value
 * of that for rows of this length, and their result. */
enum { RF_ROTATION_BLOCK = 9 };
uint32_t rf_rotation_block(uint32_t cols);
rf_operand rf_int8_operand_create(rf_graph *g, uint32_t rows, uint32_t cols);

/* Either side of a linear layer. `fragments` is rf_weight_fragments for weights, and else 0. */
rf_operand rf_quantize(rf_graph *g, rf_operand x, uint32_t fragments);
/* The left side, straight from the inputs of a gated linear unit. */
rf_operand rf_quantize_glu(rf_graph *g, const rf_glu_inputs *x);

/* The inputs of the Hopper kernels' 8-bit attention, with heads of 128. Keys and values come with
 * their statistics, and queries without. The results' sizes are only those of their memory. */
rf_tensor rf_column_statistics(rf_graph *g, rf_operand x);
rf_operand rf_quantize_heads(rf_graph *g, rf_operand x, rf_tensor statistics);
rf_operand rf_quantize_values(rf_graph *g, rf_operand x, rf_tensor statistics);

#endif
