/* What each of the host's devices offers. */
#ifndef RF_ENGINE_GPU_PHYSICAL_H
#define RF_ENGINE_GPU_PHYSICAL_H

#include "engine/gpu/device_info.h"
#include "engine/gpu/kernel_set.h"
#include "engine/gpu/vulkan.h"

typedef struct {
    VkPhysicalDevice handle;
    VkPhysicalDeviceType type;
    rf_device_info info;
    rf_fragment_shape fragments[RF_TIER_COUNT];
    uint32_t int8_depths[RF_TIER_COUNT];
    uint32_t shared_bytes; /* of a workgroup */
    bool is_intel;
    bool can_require_subgroup_size;
    uint32_t hopper_multiprocessors; /* 0 unless it is a Hopper GPU that launches PTX */
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t heap; /* the largest one on the device */
    bool reports_budgets;
    uint32_t queue_family;
    uint32_t transfer_family; /* one for copies alone, or else the same */
    double tick_seconds;      /* of a timestamp; 0 if the queue has none */
} rf_physical;

/* Those that can run the engine, best first. Fails if there is none. */
bool rf_physical_list(rf_physical usable[RF_MAX_DEVICES], size_t *count, rf_error *err);
/* The device at `index` in that list. */
bool rf_physical_find(int index, rf_physical *physical, rf_error *err);
/* What this process may still take of the heap, as of now. */
uint64_t rf_physical_heap_budget(const rf_physical *p, uint32_t heap);

#endif
