/* Vulkan leaves open which lane holds which element of a cooperative matrix. The fastest kernels
 * rely on one arrangement, so they run only where it has been seen. */
#ifndef RF_ENGINE_GPU_LAYOUT_PROBE_H
#define RF_ENGINE_GPU_LAYOUT_PROBE_H

#include "engine/gpu/device.h"

/* Finds out whether the device arranges its tier's fragments as shaders/quad.glsl describes. */
bool rf_probe_quad_layout(rf_device *device, bool *matches, rf_error *err);

#endif
