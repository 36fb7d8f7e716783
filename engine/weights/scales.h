/* ComfyUI's ways to quantize a layer, which put more tensors beside its weight. */
#ifndef RF_ENGINE_WEIGHTS_SCALES_H
#define RF_ENGINE_WEIGHTS_SCALES_H

#include "engine/weights/weights.h"

/* Sets the `scale` of a tensor of w's, if it is an fp8 weight that has one. Refuses a weight that
 * ComfyUI quantized to anything else. Errors name both the file and the tensor. */
bool rf_weight_link_scale(rf_weight *tensor, const rf_weights *w, rf_error *err);

#endif
