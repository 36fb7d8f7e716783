/* The process's one Vulkan instance. Any thread may call.
 *
 * With REELFARM_VALIDATE set, the Khronos validation layer runs, synchronization checks included,
 * and its first report aborts the process. */
#ifndef RF_ENGINE_GPU_VULKAN_H
#define RF_ENGINE_GPU_VULKAN_H

#include "base/error.h"

#include <volk.h>

#define RF_VK_TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

/* Made on first use, and kept until exit. On a host with no GPU it holds the software driver that
 * scripts/setup installed. NULL sets err. */
VkInstance rf_vulkan_instance(rf_error *err);

/* True on success; otherwise fails with `action` and the result's meaning. */
bool rf_vulkan_check(VkResult result, const char *action, rf_error *err);

#endif
