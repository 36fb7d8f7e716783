#include "engine/gpu/device.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "engine/gpu/context.h"
#include "engine/gpu/kernel_choice.h"
#include "engine/gpu/pipelines.h"
#include "engine/gpu/queue.h"
#include "engine/gpu/tuner.h"

#include <math.h>

bool rf_devices_list(rf_device_list *list, rf_error *err) {
    rf_physical usable[RF_MAX_DEVICES];
    if (!rf_physical_list(usable, &list->count, err))
        return false;
    for (size_t i = 0; i < list->count; i++)
        list->devices[i] = usable[i].info;
    return true;
}

/* Vulkan does not tell. A subgroup on Intel's GPUs has 128, each as wide as a row of sums. */
static uint32_t count_registers(const rf_physical *p, rf_tier tier) {
    return p->is_intel ? 128 * p->fragments[tier].n / p->info.subgroup_size : 256;
}

static bool apply_request(rf_device *device, const rf_device_request *request, rf_error *err) {
    rf_device_info *info = &device->physical.info;
    rf_tier tier = info->tier;
    if (request->kernels && request->kernels[0] && !rf_tier_parse(request->kernels, &tier, err))
        return false;
    if (!info->offers[tier])
        return rf_fail(err, RF_INVALID, "%s does not offer the %s kernels; its default is %s",
                       info->name, rf_tier_name(tier), rf_tier_name(info->tier));
    info->tier = tier;
    if (request->budget_bytes && request->budget_bytes < info->budget_bytes)
        info->budget_bytes = request->budget_bytes;
    bool tunes = !info->software && device->physical.tick_seconds > 0;
    device->target = (rf_target){.set = rf_kernel_set_of_tier(tier),
                                 .subgroup_size = info->subgroup_size,
                                 .fragment = device->physical.fragments[tier],
                                 .int8_depth = device->physical.int8_depths[tier],
                                 .software = info->software,
                                 .shared_bytes = device->physical.shared_bytes,
                                 .registers = count_registers(&device->physical, tier),
                                 .max_buffer_bytes = info->max_buffer_bytes,
                                 .int8_attention_keys = RF_INT8_ATTENTION_KEYS,
                                 .tuned_flop = tunes ? 2e10 : INFINITY};
    for (const rf_kernel_set *set = device->target.set; set <= device->last_set; set++)
        if (set->tier == tier && set->ptx_shaders && request->self_test)
            device->target.multiprocessors = device->physical.hopper_multiprocessors;
    return true;
}

/* Enables only what the tier needs, so that validation catches a kernel that reaches for more. */
static bool create_device(rf_device *device, rf_error *err) {
    static const char *const extensions[] = {VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME,
                                             VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME,
                                             VK_NVX_BINARY_IMPORT_EXTENSION_NAME};
    bool matrices = device->target.set->uses_matrices;
    bool bfloat16 = device->target.set->operand_type == RF_DTYPE_BF16;
    bool ptx = device->target.multiprocessors != 0;

    VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16_features = {
        RF_VK_TYPE(PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR), .shaderBFloat16Type = true,
        .shaderBFloat16CooperativeMatrix = true};
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix_features = {
        RF_VK_TYPE(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR),
        .pNext = bfloat16 ? &bfloat16_features : NULL, .cooperativeMatrix = true};
    VkPhysicalDeviceVulkan13Features v13 = {RF_VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES),
                                            .pNext = &matrix_features, .subgroupSizeControl = true,
                                            .computeFullSubgroups = true, .maintenance4 = true};
    VkPhysicalDeviceVulkan12Features v12 = {RF_VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES),
                                            .pNext = matrices ? &v13 : NULL,
                                            .timelineSemaphore = true,
                                            .bufferDeviceAddress = true,
                                            .shaderFloat16 = matrices,
                                            .shaderInt8 = device->target.int8_depth != 0,
                                            .vulkanMemoryModel = matrices,
                                            .vulkanMemoryModelDeviceScope = matrices};
    VkPhysicalDeviceFeatures2 features = {
        RF_VK_TYPE(PHYSICAL_DEVICE_FEATURES_2), .pNext = &v12,
        .features = {.shaderInt64 = true, .shaderInt16 = matrices}};

    float priority = 1;
    VkDeviceQueueCreateInfo queue = {RF_VK_TYPE(DEVICE_QUEUE_CREATE_INFO),
                                     .queueFamilyIndex = device->physical.queue_family,
                                     .queueCount = 1, .pQueuePriorities = &priority};
    VkDeviceQueueCreateInfo queues[] = {queue, queue};
    queues[1].queueFamilyIndex = device->physical.transfer_family;
    VkDeviceCreateInfo info = {RF_VK_TYPE(DEVICE_CREATE_INFO),
                               .pNext = &features,
                               .queueCreateInfoCount =
                                   queues[1].queueFamilyIndex == queue.queueFamilyIndex ? 1 : 2,
                               .pQueueCreateInfos = queues,
                               .enabledExtensionCount = matrices + bfloat16 + ptx,
                               .ppEnabledExtensionNames = extensions};
    return rf_vulkan_check(vkCreateDevice(device->physical.handle, &info, NULL, &device->handle),
                           device->physical.info.name, err);
}

static bool create_parts(rf_device *device, rf_error *err) {
    const rf_device_request *request = &device->request;
    if (!rf_physical_find(request->index, &device->physical, err) ||
        !apply_request(device, request, err) || !create_device(device, err))
        return false;
    device->pipelines = rf_pipelines_create(device, request->pipeline_cache, err);
    device->tuner =
        device->pipelines ? rf_tuner_create(device, request->pipeline_cache, err) : NULL;
    device->queue = device->tuner ? rf_gpu_queue_create(device, err) : NULL;
    return device->queue != NULL;
}

static void stop(rf_device *device) {
    rf_memory_trim(device);
    rf_tuner_destroy(device->tuner);
    if (device->handle && !device->hangs) { /* or this might never end */
        rf_gpu_queue_destroy(device->queue);
        rf_pipelines_destroy(device->pipelines);
        vkDestroyDevice(device->handle, NULL);
    }
    *device = (rf_device){device->request, .pulse = device->pulse, .last_set = device->last_set};
}

/* A set that fails its self-test may have lost the device, which then starts again without it. */
static bool start(rf_device *device, rf_error *err) {
    const rf_kernel_set *failed = NULL;
    if (!create_parts(device, err) || !rf_kernel_choose(device, &failed, err))
        return false;
    if (failed) {
        stop(device);
        device->last_set = failed - 1;
        return start(device, err);
    }
    device->peak_bytes = 0;
    device->busy_seconds = 0;
    return true;
}

rf_device *rf_device_open(const rf_device_request *request, rf_error *err) {
    rf_device *device = rf_calloc(1, sizeof *device, err);
    if (!device)
        return NULL;
    const char *folder = request->pipeline_cache;
    device->request = *request;
    device->request.pipeline_cache = folder ? rf_strdup(folder, err) : NULL;
    device->last_set = rf_kernel_set_find(request->kernel_set, err);
    if ((!folder || device->request.pipeline_cache) && device->last_set && start(device, err))
        return device;
    rf_device_close(device);
    return NULL;
}

bool rf_device_reopen(rf_device *device, rf_tier tier, rf_error *err) {
    device->request.kernels = rf_tier_name(tier);
    device->request.budget_bytes = device->physical.info.budget_bytes;
    stop(device);
    if (start(device, err))
        return true;
    err->kind = RF_FATAL;
    return rf_set_cause(err, RF_CAUSE_DEVICE_LOST);
}

void rf_device_trim(rf_device *device) {
    rf_memory_trim(device);
}

void rf_device_measure(rf_device *device, uint64_t most_bytes) {
    rf_memory_trim(device);
    rf_physical now;
    rf_error unread; /* the next use of the device will say it */
    if (rf_physical_find(device->request.index, &now, &unread))
        most_bytes = RF_MIN(most_bytes, now.info.budget_bytes + device->held_bytes);
    device->physical.info.budget_bytes = RF_MAX(most_bytes, device->held_bytes);
}

void rf_device_follow(rf_device *device, rf_device_pulse pulse) {
    device->pulse = pulse;
}

const rf_device_info *rf_device_describe(const rf_device *device) {
    return &device->physical.info;
}

const rf_kernel_set *rf_device_kernel_set(const rf_device *device) {
    return device->target.set;
}

rf_target *rf_device_target(rf_device *device) {
    return &device->target;
}

uint64_t rf_device_room(const rf_device *device) {
    return rf_memory_room(device);
}

uint64_t rf_device_host_budget(const rf_device *device) {
    return rf_memory_host_budget(device);
}

uint64_t rf_device_take_peak(rf_device *device) {
    uint64_t peak = device->peak_bytes;
    device->peak_bytes = device->held_bytes;
    return peak;
}

double rf_device_take_busy_seconds(rf_device *device) {
    double seconds = device->busy_seconds;
    device->busy_seconds = 0;
    return seconds;
}

double rf_device_compile_seconds(const rf_device *device) {
    return device->compile_seconds;
}

double rf_device_peek_busy_seconds(const rf_device *device) {
    return device->busy_seconds;
}

void rf_device_save_pipelines(rf_device *device) {
    rf_pipelines_save(device->pipelines);
}

void rf_device_close(rf_device *device) {
    if (!device)
        return;
    stop(device);
    free((char *)device->request.pipeline_cache);
    free(device);
}
