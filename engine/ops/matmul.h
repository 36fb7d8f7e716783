/* Linear layers and convolutions: packing their weights, and the one GEMM that runs both. See
 * shaders/gemm.glsl. */
#ifndef RF_ENGINE_OPS_MATMUL_H
#define RF_ENGINE_OPS_MATMUL_H

#include "engine/ops/delta.h"
#include "engine/ops/elements.h"
#include "engine/ops/tiling.h"

typedef struct {
    uint32_t outputs, inputs;
    uint32_t frames; /* 1, or 3 for a convolution along time */
    uint32_t taps;   /* 1, or 9 for a 3 x 3 convolution */
    /* Attention wants each head to fill whole panels. Where one of these gives a head's size, the
     * layer writes, or reads, heads padded so. Such a layer has no bias. */
    uint32_t output_head, input_head;
} rf_layer_shape;

typedef struct {
    rf_operand weights;       /* if absent, each product packs its own from `unpacked` */
    rf_tensor bias;           /* may be absent */
    uint32_t outputs, inputs; /* with their heads' padding */
    uint32_t frames, taps;
    bool int8; /* set before it is packed, and only where rf_can_quantize its inputs */
    struct {
        rf_stored stored;
        rf_delta delta;
        rf_layer_shape shape;
    } unpacked;
} rf_layer;

/* A layer that is not packed yet. `stored` has a row per output, of [inputs][frames][taps]. */
rf_layer rf_layer_of(rf_stored stored, rf_layer_shape shape);
/* The layer's packed weights, or if it has none a new operand that holds them. */
rf_operand rf_layer_weights(rf_graph *g, const rf_layer *layer);
/* The values of x along these two axes, as packed weights with no bias. */
rf_layer rf_layer_from(rf_graph *g, rf_tensor x, rf_axis outputs, rf_axis inputs);

/* shaders/activation.glsl has the same values. */
typedef enum { RF_IDENTITY, RF_GELU_TANH, RF_SILU, RF_GELU_ERF } rf_activation;

/* result = residual + gate * activation(product + bias). Zeroed, it leaves the sum as it is. */
typedef struct {
    rf_activation activation;
    rf_tensor gate; /* one row for all, one for each, or with a split two */
    rf_tensor residual;
    uint32_t split; /* from this row on, the second row of the gate applies */
    bool in_place;  /* nothing reads the residual afterwards, so the result may overwrite it */
} rf_epilogue;

/* x in the form that the layer reads. Products see to this; ask for it if several share one x. */
rf_operand rf_input_for(rf_graph *g, rf_operand x, const rf_layer *layer);

rf_tensor rf_linear(rf_graph *g, rf_operand x, const rf_layer *layer);
rf_tensor rf_linear_then(rf_graph *g, rf_operand x, const rf_layer *layer, rf_epilogue epilogue);
/* For a result that only the next product reads. */
rf_operand rf_linear_operand(rf_graph *g, rf_operand x, const rf_layer *layer,
                             rf_epilogue epilogue);
static inline rf_operand rf_project(rf_graph *g, rf_operand x, const rf_layer *layer) {
    return rf_linear_operand(g, x, layer, (rf_epilogue){0});
}

/* One output frame, a row per pixel, from the layer's count of frames, oldest first. All but the
 * last may be absent, and then count as zeros. With 9 taps they are images (see rf_image). */
rf_tensor rf_convolve(rf_graph *g, const rf_operand *frames, const rf_layer *layer,
                      rf_epilogue epilogue);

enum { RF_EXPERT_ROWS = 128, RF_EXPERT_COLS = 64 };

/* result = leaky(product + bias + the weighted residuals). Every part may be absent. */
typedef struct {
    rf_tensor slopes;           /* for the values below zero: one row */
    rf_gpu_buffer residuals[2]; /* feature maps like the result; the first is filled first */
    double residual_weights[2];
    /* The layer stacks the outputs of several experts, each as many as the result's: a multiple of
     * RF_EXPERT_COLS. This is an expert's number, in f32, for each RF_EXPERT_ROWS rows. */
    rf_gpu_buffer experts;
} rf_feature_epilogue;

/* Writes the feature map y: an operand that is never scaled, so that products can follow each other
 * with nothing between them, and fill the panels of one operand in turn. It has the rows of x. With
 * 9 taps, or the upper left 4 of those, both are images, and the border of y is left as it is. So
 * is its header, which a product that reads y needs to be 0. Record it with rf_kernel_set_in_f16.
 */
void rf_convolve_features(rf_graph *g, rf_operand y, rf_operand x, const rf_layer *layer,
                          rf_feature_epilogue epilogue);

/* What the convolutions of resample.h are made of. */
void rf_convolve_into(rf_graph *g, rf_tensor y, rf_operand x, const rf_layer *layer,
                      rf_stencil stencil, rf_tensor residual);

#endif
