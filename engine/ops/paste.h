/* Builds a tensor from pieces. Unlike other ops, these write into a tensor that exists. */
#ifndef RF_ENGINE_OPS_PASTE_H
#define RF_ENGINE_OPS_PASTE_H

#include "engine/ops/tensor.h"

rf_tensor rf_zeros(rf_graph *g, uint32_t rows, uint32_t cols);
/* Zeros that keep their place for the graph's life, through evictions too. */
rf_tensor rf_lasting_zeros(rf_graph *g, uint32_t rows, uint32_t cols);
/* A copy of x that lasts as long. */
rf_tensor rf_lasting_copy(rf_graph *g, rf_tensor x);
/* Writes the rows of x into `into`, `stride` floats apart from float `first` on. */
void rf_paste(rf_graph *g, rf_tensor into, uint32_t first, uint32_t stride, rf_tensor x);
/* Writes x over a tensor of its shape. */
void rf_overwrite(rf_graph *g, rf_tensor into, rf_tensor x);

#endif
