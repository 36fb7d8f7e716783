/* The weights of a linear layer or a convolution, packed for the device's GEMM kernel. */
#ifndef RF_ENGINE_OPS_LAYER_H
#define RF_ENGINE_OPS_LAYER_H

#include "engine/ops/tensor.h"

typedef struct {
    uint32_t outputs, inputs;
    uint32_t frames; /* 1, or 3 for a convolution along time */
    uint32_t taps;   /* 1, or 9 for a 3 x 3 convolution */
    /* Attention wants each head to fill whole panels. Where one of these gives a head's size, the
     * layer writes, or reads, heads padded so. Such a layer has no bias. */
    uint32_t output_head, input_head;
} rf_layer_shape;

typedef struct {
    rf_operand weights;
    rf_tensor bias;           /* may be absent */
    uint32_t outputs, inputs; /* with their heads' padding */
    uint32_t frames, taps;
} rf_layer;

/* `values` is [outputs][inputs][frames][taps], and is borrowed until the next run ends. */
rf_layer rf_layer_pack(rf_graph *g, const void *values, rf_dtype dtype, rf_layer_shape shape);

#endif
