/* One Vulkan allocation with the buffer that spans it. */
#ifndef RF_ENGINE_GPU_MEMORY_H
#define RF_ENGINE_GPU_MEMORY_H

#include "engine/gpu/context.h"

typedef struct {
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint64_t bytes;
    VkDeviceAddress address; /* of device memory */
    uint8_t *mapped;         /* of host memory */
} rf_memory;

/* Counts against the device's budget. On failure nothing is held. */
bool rf_memory_on_device(rf_device *device, uint64_t bytes, rf_memory *memory, rf_error *err);
/* Mapped and coherent, for transfers. */
bool rf_memory_on_host(rf_device *device, uint64_t bytes, rf_memory *memory, rf_error *err);
/* Accepts a zeroed one. */
void rf_memory_free(rf_device *device, rf_memory *memory);
/* Freed device memory is kept for reuse, up to the most that was held at once. Stages that take
 * turns would then free and allocate each other's, which can outlast a still's decode. So until the
 * next trim, this allows twice that, within the budget. */
void rf_memory_expect_repeats(rf_device *device);
/* Gives the driver the freed device memory that is being kept for reuse. */
void rf_memory_trim(rf_device *device);
/* What the device's budget has left. */
uint64_t rf_memory_room(const rf_device *device);
/* What streamed weights may take now: of the host's free memory, and of the driver's heap in it. */
uint64_t rf_memory_host_budget(const rf_device *device);

#endif
