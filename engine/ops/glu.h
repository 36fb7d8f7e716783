/* Gated linear units, on the 16-bit results of products. See shaders/glu.comp. */
#ifndef RF_ENGINE_OPS_GLU_H
#define RF_ENGINE_OPS_GLU_H

#include "engine/ops/tensor.h"

/* shaders/glu.glsl has the same values. */
typedef enum {
    RF_SIGMOID_GLU, /* sigmoid(gate) * up */
    RF_SWIGLU,      /* SiLU(gate) * up */
    RF_SITU_GLU,    /* 4 tanh(gate / 4) * sigmoid(gate) * 25 tanh(up / 25) */
} rf_glu_kind;

/* An operand's columns from the multiple of 4 `first` on, so that one product can make both. */
typedef struct {
    rf_operand x;
    uint32_t first;
} rf_glu_input;

typedef struct {
    rf_glu_kind kind;
    rf_glu_input gate, up;
    uint32_t cols;     /* a multiple of 4 */
    rf_operand before; /* whole panels that the result begins with; may be absent */
} rf_glu_inputs;

rf_operand rf_glu(rf_graph *g, const rf_glu_inputs *x);

#endif
