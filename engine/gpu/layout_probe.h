/* Finds the layout of a device's cooperative matrices, which Vulkan leaves open. */
#ifndef RF_ENGINE_GPU_LAYOUT_PROBE_H
#define RF_ENGINE_GPU_LAYOUT_PROBE_H

#include "engine/gpu/context.h"

/* Runs one of the set's builds of shaders/layout_probe.comp. Sets *found if the driver compiles it,
 * it shows a layout, and a product of fragments that were filled by that layout comes out right. */
bool rf_layout_probe(rf_device *device, const rf_kernel_set *set, const rf_shader *shader,
                     rf_fragment_shape shape, rf_matrix_layout *layout, bool *found, rf_error *err);

#endif
