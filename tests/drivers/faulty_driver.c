/* A Vulkan driver that passes all on to the one in $FAULTY_DRIVER_REAL, but for the faults that
 * files in the folder $FAULTY_DRIVER_FAULTS ask for:
 *   absent  the driver has no device
 *   busy    no device can be opened, for want of memory
 *   hopper  the device has an H100's PCI numbers, and nothing else of one
 *   lost    the next submit loses the device, for the life of the process; the file is removed
 *   hang    likewise, but no fence is ever signalled again
 *   slow    a submit waits while the file is there, and adds bytes to it
 *   nan     the next copy that follows a dispatch writes NaNs instead; the file is removed
 *   memory  buffers for kernels may take only as many bytes, in all, as the file says
 *   wrong   each dispatch leaves out its last workgroup
 *   fixed   no subgroup size can be required, as on NVK, and a pipeline that does so is refused
 *   varying the driver also has subgroups of twice the size
 *   heap    host memory is a heap of its own, whose budget is as many bytes as the file says
 *   buffer  a buffer for kernels may have only as many bytes as the file says
 *   gpu     the device is a discrete GPU
 *   probe   the shader of the layout probe is refused
 *   quick   its timestamps run 10,000 times slower with as many extensions on as the file says
 *   tally   no fault: each submit adds a byte to the file */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vk_icd.h>

enum { MAX_ALLOCATIONS = 4096 };

static PFN_vkVoidFunction real_lookup, real_list, real_read_timestamps, real_require_memory,
    real_measure_memory, real_list_memory, real_compile, real_describe_more, real_submit, real_wait,
    real_create_buffer, real_allocate, real_free, real_dispatch, real_copy, real_fill, real_open,
    real_describe, real_create_module;
static bool is_lost, hangs, is_quick, has_dispatched, last_buffer_is_for_kernels;
static struct {
    VkDeviceMemory memory;
    VkDeviceSize bytes;
} allocations[MAX_ALLOCATIONS];

static const char *fault_path(const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%s", getenv("FAULTY_DRIVER_FAULTS"), name);
    return path;
}

static bool take_fault(const char *name) {
    char path[PATH_MAX];
    return unlink(fault_path(name, path)) == 0;
}

static bool has_fault(const char *name) {
    char path[PATH_MAX];
    return access(fault_path(name, path), F_OK) == 0;
}

/* The number in the file; `otherwise` if there is none. */
static uint64_t fault_number(const char *name, uint64_t otherwise) {
    char path[PATH_MAX], text[32];
    FILE *file = fopen(fault_path(name, path), "r");
    if (!file)
        return otherwise;
    bool has_text = fgets(text, sizeof text, file) != NULL;
    fclose(file);
    return has_text ? strtoull(text, NULL, 10) : otherwise;
}

static bool mark(const char *name) {
    char path[PATH_MAX];
    int file = open(fault_path(name, path), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file >= 0 && (write(file, ".", 1) != 1 || close(file) != 0))
        abort();
    return file >= 0;
}

static VkResult list_devices(VkInstance instance, uint32_t *count, VkPhysicalDevice *devices) {
    if (!has_fault("absent"))
        return ((PFN_vkEnumeratePhysicalDevices)real_list)(instance, count, devices);
    *count = 0;
    return VK_SUCCESS;
}

static void describe(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    ((PFN_vkGetPhysicalDeviceProperties)real_describe)(device, properties);
    if (has_fault("gpu"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (has_fault("hopper")) {
        properties->vendorID = 0x10DE;
        properties->deviceID = 0x2330;
    }
}

static void *find_link(const void *chain, VkStructureType type) {
    VkBaseOutStructure *link = (void *)chain;
    while (link && link->sType != type)
        link = link->pNext;
    return link;
}

static void describe_more(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
    ((PFN_vkGetPhysicalDeviceProperties2)real_describe_more)(device, properties);
    VkPhysicalDeviceVulkan13Properties *v13 =
        find_link(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES);
    if (!v13)
        return;
    if (has_fault("fixed"))
        v13->requiredSubgroupSizeStages = 0;
    if (has_fault("varying"))
        v13->maxSubgroupSize *= 2;
    v13->maxBufferSize = fault_number("buffer", v13->maxBufferSize);
}

/* Kernels that are unrolled for a GPU would take the real driver minutes to compile. */
static void keep_loops_rolled(const VkSpecializationInfo *constants) {
    enum { SOFTWARE = 17 }; /* see shaders/common.glsl */
    for (uint32_t i = 0; constants && i < constants->mapEntryCount; i++)
        if (constants->pMapEntries[i].constantID == SOFTWARE)
            memcpy((char *)constants->pData + constants->pMapEntries[i].offset,
                   &(VkBool32){VK_TRUE}, sizeof(VkBool32));
}

static VkResult compile(VkDevice device, VkPipelineCache cache, uint32_t count,
                        const VkComputePipelineCreateInfo *infos,
                        const VkAllocationCallbacks *callbacks, VkPipeline *pipelines) {
    if (has_fault("fixed") &&
        find_link(infos->stage.pNext,
                  VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO))
        return VK_ERROR_UNKNOWN;
    keep_loops_rolled(infos->stage.pSpecializationInfo);
    return ((PFN_vkCreateComputePipelines)real_compile)(device, cache, count, infos, callbacks,
                                                        pipelines);
}

static VkResult open_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                            const VkAllocationCallbacks *callbacks, VkDevice *device) {
    is_quick = fault_number("quick", UINT64_MAX) == info->enabledExtensionCount;
    return has_fault("busy") ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                             : ((PFN_vkCreateDevice)real_open)(physical, info, callbacks, device);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos, VkFence fence) {
    mark("tally");
    while (mark("slow"))
        usleep(10000);
    is_lost = is_lost || take_fault("lost");
    hangs = hangs || take_fault("hang");
    return is_lost ? VK_ERROR_DEVICE_LOST
                   : ((PFN_vkQueueSubmit)real_submit)(queue, count, infos, fence);
}

static VkResult wait_for_fences(VkDevice device, uint32_t count, const VkFence *fences,
                                VkBool32 all, uint64_t nanoseconds) {
    if (!hangs)
        return ((PFN_vkWaitForFences)real_wait)(device, count, fences, all, nanoseconds);
    usleep(10000);
    return VK_TIMEOUT;
}

static VkResult read_timestamps(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count,
                                size_t bytes, void *data, VkDeviceSize stride,
                                VkQueryResultFlags flags) {
    VkResult result = ((PFN_vkGetQueryPoolResults)real_read_timestamps)(device, pool, first, count,
                                                                        bytes, data, stride, flags);
    uint64_t *ticks = data;
    for (uint32_t i = 0; is_quick && i < count; i++)
        ticks[i] = ticks[i] / 10000 + i;
    return result;
}

static VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *info,
                              const VkAllocationCallbacks *callbacks, VkBuffer *buffer) {
    last_buffer_is_for_kernels = info->usage & VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    if (last_buffer_is_for_kernels && info->size > fault_number("buffer", UINT64_MAX))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    return ((PFN_vkCreateBuffer)real_create_buffer)(device, info, callbacks, buffer);
}

static bool has_room(VkDeviceSize bytes) {
    for (size_t i = 0; i < MAX_ALLOCATIONS; i++)
        bytes += allocations[i].bytes;
    return bytes <= fault_number("memory", UINT64_MAX);
}

/* The real driver has one heap, and one type. */
static void list_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties *memory) {
    ((PFN_vkGetPhysicalDeviceMemoryProperties)real_list_memory)(device, memory);
    if (!has_fault("heap"))
        return;
    VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    memory->memoryHeapCount = memory->memoryTypeCount = 2;
    memory->memoryHeaps[1] = (VkMemoryHeap){.size = memory->memoryHeaps[0].size};
    memory->memoryTypes[1] = (VkMemoryType){memory->memoryTypes[0].propertyFlags & ~local, 1};
    memory->memoryTypes[0].propertyFlags = local;
}

static void measure_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties2 *memory) {
    ((PFN_vkGetPhysicalDeviceMemoryProperties2)real_measure_memory)(device, memory);
    list_memory(device, &memory->memoryProperties);
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *use =
        find_link(memory, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
    if (use)
        use->heapBudget[1] = fault_number("heap", 0);
}

static void require_memory(VkDevice device, VkBuffer buffer, VkMemoryRequirements *requirements) {
    ((PFN_vkGetBufferMemoryRequirements)real_require_memory)(device, buffer, requirements);
    requirements->memoryTypeBits |= has_fault("heap") ? 2 : 0;
}

static void replace_allocation(VkDeviceMemory old, VkDeviceMemory new, VkDeviceSize bytes) {
    for (size_t i = 0; i < MAX_ALLOCATIONS; i++)
        if (allocations[i].memory == old) {
            allocations[i].memory = new;
            allocations[i].bytes = bytes;
            return;
        }
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory) {
    if (last_buffer_is_for_kernels && !has_room(info->allocationSize))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkMemoryAllocateInfo real_info = *info;
    real_info.memoryTypeIndex = 0;
    VkResult result = ((PFN_vkAllocateMemory)real_allocate)(device, &real_info, callbacks, memory);
    if (result == VK_SUCCESS && last_buffer_is_for_kernels)
        replace_allocation(VK_NULL_HANDLE, *memory, info->allocationSize);
    return result;
}

static void free_memory(VkDevice device, VkDeviceMemory memory,
                        const VkAllocationCallbacks *callbacks) {
    replace_allocation(memory, VK_NULL_HANDLE, 0);
    ((PFN_vkFreeMemory)real_free)(device, memory, callbacks);
}

static void dispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z) {
    has_dispatched = true;
    ((PFN_vkCmdDispatch)real_dispatch)(buffer, x - has_fault("wrong"), y, z);
}

static VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *memory, VkShaderModule *module) {
    static const char variable[] = "operand_numbers"; /* SPIR-V keeps the names */
    if (has_fault("probe") && memmem(info->pCode, info->codeSize, variable, sizeof variable))
        return VK_ERROR_UNKNOWN;
    return ((PFN_vkCreateShaderModule)real_create_module)(device, info, memory, module);
}

static void fill(VkCommandBuffer buffer, VkBuffer to, VkDeviceSize offset, VkDeviceSize bytes,
                 uint32_t word) {
    ((PFN_vkCmdFillBuffer)real_fill)(buffer, to, offset, bytes, word);
}

static void copy(VkCommandBuffer buffer, VkBuffer from, VkBuffer to, uint32_t count,
                 const VkBufferCopy *regions) {
    if (has_dispatched && take_fault("nan"))
        fill(buffer, to, regions->dstOffset, regions->size, UINT32_MAX);
    else
        ((PFN_vkCmdCopyBuffer)real_copy)(buffer, from, to, count, regions);
    has_dispatched = false;
}

static PFN_vkVoidFunction look_up_for_device(VkDevice device, const char *name);

static PFN_vkVoidFunction intercept(const char *name, PFN_vkVoidFunction real) {
    static const struct {
        const char *name;
        PFN_vkVoidFunction own, *real;
    } table[] = {
        {"vkGetDeviceProcAddr", (PFN_vkVoidFunction)look_up_for_device, &real_lookup},
        {"vkEnumeratePhysicalDevices", (PFN_vkVoidFunction)list_devices, &real_list},
        {"vkGetPhysicalDeviceProperties", (PFN_vkVoidFunction)describe, &real_describe},
        {"vkGetPhysicalDeviceProperties2", (PFN_vkVoidFunction)describe_more, &real_describe_more},
        {"vkCreateShaderModule", (PFN_vkVoidFunction)create_module, &real_create_module},
        {"vkCreateComputePipelines", (PFN_vkVoidFunction)compile, &real_compile},
        {"vkGetPhysicalDeviceMemoryProperties", (PFN_vkVoidFunction)list_memory, &real_list_memory},
        {"vkGetPhysicalDeviceMemoryProperties2", (PFN_vkVoidFunction)measure_memory,
         &real_measure_memory},
        {"vkGetBufferMemoryRequirements", (PFN_vkVoidFunction)require_memory, &real_require_memory},
        {"vkGetQueryPoolResults", (PFN_vkVoidFunction)read_timestamps, &real_read_timestamps},
        {"vkCreateDevice", (PFN_vkVoidFunction)open_device, &real_open},
        {"vkQueueSubmit", (PFN_vkVoidFunction)submit, &real_submit},
        {"vkWaitForFences", (PFN_vkVoidFunction)wait_for_fences, &real_wait},
        {"vkCreateBuffer", (PFN_vkVoidFunction)create_buffer, &real_create_buffer},
        {"vkAllocateMemory", (PFN_vkVoidFunction)allocate, &real_allocate},
        {"vkFreeMemory", (PFN_vkVoidFunction)free_memory, &real_free},
        {"vkCmdFillBuffer", (PFN_vkVoidFunction)fill, &real_fill},
        {"vkCmdCopyBuffer", (PFN_vkVoidFunction)copy, &real_copy},
        {"vkCmdDispatch", (PFN_vkVoidFunction)dispatch, &real_dispatch}};
    for (size_t i = 0; real && i < sizeof table / sizeof *table; i++)
        if (strcmp(name, table[i].name) == 0) {
            *table[i].real = real;
            return table[i].own;
        }
    return real;
}

static PFN_vkVoidFunction look_up_for_device(VkDevice device, const char *name) {
    return intercept(name, ((PFN_vkGetDeviceProcAddr)real_lookup)(device, name));
}

static void *real_symbol(const char *name) {
    void *driver = dlopen(getenv("FAULTY_DRIVER_REAL"), RTLD_NOW | RTLD_LOCAL);
    if (!driver) {
        fprintf(stderr, "%s\n", dlerror());
        abort();
    }
    return dlsym(driver, name);
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *pName) {
    PFN_vk_icdGetInstanceProcAddr real = (PFN_vk_icdGetInstanceProcAddr)real_symbol(__func__);
    return intercept(pName, real(instance, pName));
}

/* How a loader reaches the functions that are newer than itself. */
PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char *pName) {
    return ((PFN_vk_icdGetPhysicalDeviceProcAddr)real_symbol(__func__))(instance, pName);
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *pVersion) {
    return ((PFN_vk_icdNegotiateLoaderICDInterfaceVersion)real_symbol(__func__))(pVersion);
}
