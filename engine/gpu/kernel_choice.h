/* Chooses a device's kernel set, the best that it proves able to run, when it opens.
 *
 * Vulkan leaves open which lane holds which element of a cooperative matrix, so a set that relies
 * on the layout is used only where a probe has found it. The extension that launches PTX has no
 * specification, so such a set must first pass the self-test on that very device and driver. The
 * result is kept beside the pipeline cache, and after a failure the set is not tried again. */
#ifndef RF_ENGINE_GPU_KERNEL_CHOICE_H
#define RF_ENGINE_GPU_KERNEL_CHOICE_H

#include "engine/gpu/context.h"

/* Advances target.set from the first of its tier. If a set fails its self-test now, that is
 * *failed, and the device may be lost. If the test hangs, the process exits. */
bool rf_kernel_choose(rf_device *device, const rf_kernel_set **failed, rf_error *err);

#endif
