#ifndef RF_ENGINE_OPS_ACTIVATION_H
#define RF_ENGINE_OPS_ACTIVATION_H

/* shaders/activation.glsl has the same values. */
typedef enum { RF_IDENTITY, RF_GELU_TANH, RF_SILU, RF_GELU_ERF } rf_activation;

#endif
