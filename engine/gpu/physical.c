#include "engine/gpu/physical.h"

#include "base/alloc.h"
#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

enum { MIN_SHARED_BYTES = 32768, MIN_WORKGROUP = 256 };

typedef struct {
    bool budget, matrices, bfloat16, ptx, multiprocessors;
} extensions;

static extensions find_extensions(VkPhysicalDevice handle) {
    extensions found = {0};
    uint32_t count = 0;
    vkEnumerateDeviceExtensionProperties(handle, NULL, &count, NULL);
    VkExtensionProperties *all = calloc(count + 1, sizeof *all);
    if (!all || vkEnumerateDeviceExtensionProperties(handle, NULL, &count, all) < 0)
        count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const char *name = all[i].extensionName;
        found.budget |= strcmp(name, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME) == 0;
        found.matrices |= strcmp(name, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) == 0;
        found.bfloat16 |= strcmp(name, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME) == 0;
        found.ptx |= strcmp(name, VK_NVX_BINARY_IMPORT_EXTENSION_NAME) == 0;
        found.multiprocessors |= strcmp(name, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME) == 0;
    }
    free(all);
    return found;
}

static bool kernels_can_use(const VkCooperativeMatrixPropertiesKHR *shape, VkComponentTypeKHR type,
                            uint32_t subgroup_size) {
    VkComponentTypeKHR sums = type == VK_COMPONENT_TYPE_SINT8_KHR ? VK_COMPONENT_TYPE_SINT32_KHR
                                                                  : VK_COMPONENT_TYPE_FLOAT32_KHR;
    return shape->scope == VK_SCOPE_SUBGROUP_KHR && shape->AType == type && shape->BType == type &&
           shape->CType == sums && shape->ResultType == sums && !shape->saturatingAccumulation &&
           (shape->MSize == 8 || shape->MSize == 16) && shape->MSize <= subgroup_size &&
           (shape->NSize == 8 || shape->NSize == 16) &&
           (shape->KSize == 8 || shape->KSize == 16 || shape->KSize == 32);
}

typedef struct {
    VkCooperativeMatrixPropertiesKHR list[128];
    uint32_t count;
} matrix_shapes;

static void list_shapes(VkPhysicalDevice handle, matrix_shapes *shapes) {
    /* volk's packaged release is older than this function. */
    rf_error unused;
    PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR ask =
        (PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)vkGetInstanceProcAddr(
            rf_vulkan_instance(&unused), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    shapes->count = RF_COUNT(shapes->list);
    for (uint32_t i = 0; i < shapes->count; i++)
        shapes->list[i] =
            (VkCooperativeMatrixPropertiesKHR){RF_VK_TYPE(COOPERATIVE_MATRIX_PROPERTIES_KHR)};
    if (!ask || ask(handle, &shapes->count, shapes->list) < 0)
        shapes->count = 0;
}

/* The largest usable shape, or zeros. */
static rf_fragment_shape find_fragment(const matrix_shapes *shapes, VkComponentTypeKHR type,
                                       uint32_t subgroup_size) {
    rf_fragment_shape best = {0};
    for (const VkCooperativeMatrixPropertiesKHR *s = shapes->list; s < shapes->list + shapes->count;
         s++)
        if (kernels_can_use(s, type, subgroup_size) &&
            s->MSize * s->NSize * s->KSize > best.m * best.n * best.k)
            best = (rf_fragment_shape){s->MSize, s->NSize, s->KSize};
    return best;
}

/* The kernels must know their subgroups' size: it can be required, or there is only one. */
static bool examine_subgroups(rf_physical *p) {
    VkPhysicalDeviceVulkan13Properties v13 = {RF_VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES)};
    VkPhysicalDeviceVulkan11Properties v11 = {RF_VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES),
                                              .pNext = &v13};
    VkPhysicalDeviceProperties2 all = {RF_VK_TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &v11};
    vkGetPhysicalDeviceProperties2(p->handle, &all);
    p->can_require_subgroup_size = v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT;
    VkSubgroupFeatureFlags needed = VK_SUBGROUP_FEATURE_VOTE_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    return (v11.subgroupSupportedOperations & needed) == needed && v11.subgroupSize <= 64 &&
           (p->can_require_subgroup_size || v13.minSubgroupSize == v13.maxSubgroupSize);
}

/* Needs Vulkan 1.3 and the cooperative matrix extension. */
static void find_matrix_tiers(rf_physical *p, bool has_bfloat16) {
    VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16 = {
        RF_VK_TYPE(PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR)};
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
        RF_VK_TYPE(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR),
        .pNext = has_bfloat16 ? &bfloat16 : NULL};
    VkPhysicalDeviceVulkan12Features v12 = {RF_VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES),
                                            .pNext = &matrices};
    VkPhysicalDeviceFeatures2 all = {RF_VK_TYPE(PHYSICAL_DEVICE_FEATURES_2), .pNext = &v12};
    vkGetPhysicalDeviceFeatures2(p->handle, &all);
    /* lavapipe offers matrices with wider subgroups too, but then crashes in compiling them. */
    if (p->info.software && p->info.subgroup_size != 8)
        return;
    if (!matrices.cooperativeMatrix || !v12.shaderFloat16 || !v12.vulkanMemoryModel ||
        !v12.vulkanMemoryModelDeviceScope || !all.features.shaderInt16 || !examine_subgroups(p))
        return;

    matrix_shapes shapes;
    list_shapes(p->handle, &shapes);
    uint32_t lanes = p->info.subgroup_size;
    has_bfloat16 = bfloat16.shaderBFloat16Type && bfloat16.shaderBFloat16CooperativeMatrix;
    rf_fragment_shape int8 = {0};
    if (v12.shaderInt8)
        int8 = find_fragment(&shapes, VK_COMPONENT_TYPE_SINT8_KHR, lanes);
    for (rf_tier tier = 0; tier < RF_TIER_COUNT; tier++) {
        const rf_kernel_set *set = rf_kernel_set_of_tier(tier);
        bool is_bf16 = set->operand_type == RF_DTYPE_BF16;
        if (!set->uses_matrices || (is_bf16 && !has_bfloat16))
            continue;
        p->fragments[tier] = find_fragment(
            &shapes, is_bf16 ? VK_COMPONENT_TYPE_BFLOAT16_KHR : VK_COMPONENT_TYPE_FLOAT16_KHR,
            lanes);
        /* Feature maps are f16 on every tier, in the tier's own fragments. */
        if (!p->fragments[tier].m ||
            memcmp(&p->fragments[tier], &p->fragments[RF_TIER_COOP_F16], sizeof *p->fragments) != 0)
            continue;
        p->info.offers[tier] = true;
        if (int8.m == p->fragments[tier].m && int8.n == p->fragments[tier].n)
            p->int8_depths[tier] = int8.k;
        p->info.offers_int8[tier] = p->int8_depths[tier] != 0;
        /* A CPU only emulates matrix cores, at half the speed of the plain kernels. */
        p->info.tier = p->info.software ? RF_TIER_PLAIN : tier;
    }
}

/* Vulkan does not tell a GPU's architecture, but NVIDIA's PCI numbers do. */
static bool is_hopper(const VkPhysicalDeviceProperties *basics) {
    return basics->vendorID == 0x10DE && basics->deviceID >= 0x2300 && basics->deviceID < 0x2380;
}

static uint32_t count_multiprocessors(VkPhysicalDevice handle) {
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV counts = {
        RF_VK_TYPE(PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)};
    VkPhysicalDeviceProperties2 all = {RF_VK_TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &counts};
    vkGetPhysicalDeviceProperties2(handle, &all);
    return counts.shaderSMCount;
}

/* The driver needs room of its own, for pipelines and command buffers. */
uint64_t rf_physical_heap_budget(const rf_physical *p, uint32_t heap) {
    uint64_t free_bytes = p->memory.memoryHeaps[heap].size;
    if (p->reports_budgets) {
        VkPhysicalDeviceMemoryBudgetPropertiesEXT use = {
            RF_VK_TYPE(PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)};
        VkPhysicalDeviceMemoryProperties2 all = {RF_VK_TYPE(PHYSICAL_DEVICE_MEMORY_PROPERTIES_2),
                                                 .pNext = &use};
        vkGetPhysicalDeviceMemoryProperties2(p->handle, &all);
        free_bytes = use.heapBudget[heap] - RF_MIN(use.heapUsage[heap], use.heapBudget[heap]);
    }
    return free_bytes - RF_MIN(free_bytes / 8, 256 * RF_MIB);
}

static void measure_memory(rf_physical *p) {
    vkGetPhysicalDeviceMemoryProperties(p->handle, &p->memory);
    for (uint32_t i = 0; i < p->memory.memoryHeapCount; i++) {
        VkMemoryHeap heap = p->memory.memoryHeaps[i];
        if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) && heap.size > p->info.memory_bytes) {
            p->heap = i;
            p->info.memory_bytes = heap.size;
        }
    }
    p->info.budget_bytes = rf_physical_heap_budget(p, p->heap);
}

static uint32_t find_transfer_family(const VkQueueFamilyProperties *families, uint32_t count,
                                     uint32_t fallback) {
    VkQueueFlags harmless = VK_QUEUE_SPARSE_BINDING_BIT | VK_QUEUE_PROTECTED_BIT;
    for (uint32_t i = 0; i < count; i++)
        if ((families[i].queueFlags & ~harmless) == VK_QUEUE_TRANSFER_BIT)
            return i;
    return fallback;
}

static bool find_queue(rf_physical *p, float tick_nanoseconds) {
    VkQueueFamilyProperties families[16];
    uint32_t count = RF_COUNT(families);
    vkGetPhysicalDeviceQueueFamilyProperties(p->handle, &count, families);
    for (uint32_t i = 0; i < count; i++)
        if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) {
            p->queue_family = i;
            p->transfer_family = find_transfer_family(families, count, i);
            p->tick_seconds = families[i].timestampValidBits ? tick_nanoseconds * 1e-9 : 0;
            return true;
        }
    return false;
}

/* What the device lacks for even the plain tier, or NULL. */
static const char *find_lack(VkPhysicalDevice handle, const VkPhysicalDeviceProperties *basics) {
    if (basics->apiVersion < VK_API_VERSION_1_2)
        return "Vulkan 1.2";
    if (basics->limits.maxComputeSharedMemorySize < MIN_SHARED_BYTES ||
        basics->limits.maxComputeWorkGroupInvocations < MIN_WORKGROUP)
        return "workgroups of 256 threads with 32 KiB of shared memory";
    VkPhysicalDeviceVulkan12Features v12 = {RF_VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)};
    VkPhysicalDeviceFeatures2 all = {RF_VK_TYPE(PHYSICAL_DEVICE_FEATURES_2), .pNext = &v12};
    vkGetPhysicalDeviceFeatures2(handle, &all);
    if (!v12.bufferDeviceAddress)
        return "bufferDeviceAddress";
    return all.features.shaderInt64 ? NULL : "shaderInt64";
}

static bool examine(VkPhysicalDevice handle, rf_physical *p, rf_error *err) {
    VkPhysicalDeviceProperties basics;
    vkGetPhysicalDeviceProperties(handle, &basics);
    *p = (rf_physical){.handle = handle,
                       .type = basics.deviceType,
                       .shared_bytes = basics.limits.maxComputeSharedMemorySize,
                       .is_intel = basics.vendorID == 0x8086};
    const char *lack = find_lack(handle, &basics);
    if (!lack && !find_queue(p, basics.limits.timestampPeriod))
        lack = "a compute queue";
    if (lack)
        return rf_fail(err, RF_FATAL, "no usable Vulkan device: %s lacks %s", basics.deviceName,
                       lack);

    VkPhysicalDeviceVulkan13Properties v13 = {RF_VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES),
                                              .maxBufferSize = UINT64_MAX};
    VkPhysicalDeviceVulkan12Properties v12 = {
        RF_VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES),
        .pNext = basics.apiVersion >= VK_API_VERSION_1_3 ? &v13 : NULL};
    VkPhysicalDeviceVulkan11Properties v11 = {RF_VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES),
                                              .pNext = &v12};
    VkPhysicalDeviceProperties2 all = {RF_VK_TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &v11};
    vkGetPhysicalDeviceProperties2(handle, &all);
    snprintf(p->info.name, sizeof p->info.name, "%s", basics.deviceName);
    snprintf(p->info.driver, sizeof p->info.driver, "%s %s", v12.driverName, v12.driverInfo);
    p->info.software = p->type == VK_PHYSICAL_DEVICE_TYPE_CPU;
    p->info.subgroup_size = v11.subgroupSize;
    p->info.offers[RF_TIER_PLAIN] = true;

    extensions has = find_extensions(handle);
    p->reports_budgets = has.budget;
    measure_memory(p);
    /* Some drivers give the largest integer, which JSON cannot hold. */
    p->info.max_buffer_bytes =
        RF_MIN(RF_MIN(v11.maxMemoryAllocationSize, v13.maxBufferSize), p->info.memory_bytes);
    if (has.matrices && basics.apiVersion >= VK_API_VERSION_1_3)
        find_matrix_tiers(p, has.bfloat16);
    p->info.is_hopper = is_hopper(&basics);
    if (has.ptx && has.multiprocessors && p->info.is_hopper)
        p->hopper_multiprocessors = count_multiprocessors(handle);
    return true;
}

static int rank(const rf_physical *p) {
    return p->type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0 : p->info.software ? 2 : 1;
}

/* Devices of one rank stay in the driver's order. */
bool rf_physical_list(rf_physical usable[RF_MAX_DEVICES], size_t *count, rf_error *err) {
    VkInstance instance = rf_vulkan_instance(err);
    VkPhysicalDevice handles[RF_MAX_DEVICES];
    uint32_t handle_count = RF_COUNT(handles);
    if (!instance || !rf_vulkan_check(vkEnumeratePhysicalDevices(instance, &handle_count, handles),
                                      "list Vulkan devices", err))
        return false;

    rf_fail(err, RF_FATAL, "no Vulkan device was found");
    *count = 0;
    for (uint32_t i = 0; i < handle_count; i++) {
        rf_physical found;
        if (!examine(handles[i], &found, err))
            continue;
        size_t at = (*count)++;
        for (; at > 0 && rank(&usable[at - 1]) > rank(&found); at--)
            usable[at] = usable[at - 1];
        usable[at] = found;
    }
    for (size_t i = 0; i < *count; i++)
        usable[i].info.index = (int)i;
    return *count > 0;
}

bool rf_physical_find(int index, rf_physical *physical, rf_error *err) {
    rf_physical usable[RF_MAX_DEVICES];
    size_t count;
    if (!rf_physical_list(usable, &count, err))
        return false;
    if (index < 0 || (size_t)index >= count)
        return rf_fail(err, RF_INVALID, "there is no device %d: this host has %zu, numbered from 0",
                       index, count);
    *physical = usable[index];
    return true;
}
