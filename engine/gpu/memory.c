#include "engine/gpu/memory.h"

#include "base/alloc.h"
#include "base/host_memory.h"
#include "base/numbers.h"

#include <string.h>

static const VkBufferUsageFlags transfers =
    VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
static const VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
static const VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

/* Oldest first. */
struct rf_spare_blocks {
    rf_memory *blocks;
    size_t count, capacity;
    uint64_t bytes;
    uint64_t most_held;
    bool expects_repeats;
};

static void destroy(const rf_device *device, const rf_memory *memory) {
    /* A dry run has neither a buffer nor a device. One that hangs may still be using it. */
    if (!memory->buffer || device->hangs)
        return;
    vkDestroyBuffer(device->handle, memory->buffer, NULL);
    if (memory->memory)
        vkFreeMemory(device->handle, memory->memory, NULL);
}

static rf_memory remove_spare(struct rf_spare_blocks *s, size_t index) {
    rf_memory block = s->blocks[index];
    memmove(s->blocks + index, s->blocks + index + 1, (--s->count - index) * sizeof block);
    s->bytes -= block.bytes;
    return block;
}

static bool take_spare(struct rf_spare_blocks *s, uint64_t bytes, rf_memory *memory) {
    for (size_t i = s->count; i-- > 0;)
        if (s->blocks[i].bytes == bytes) {
            *memory = remove_spare(s, i);
            return true;
        }
    return false;
}

static void limit_spare(rf_device *device, uint64_t bytes) {
    while (device->spare->bytes > bytes) {
        rf_memory block = remove_spare(device->spare, 0);
        destroy(device, &block);
    }
}

/* What held and spare blocks may take together. */
static uint64_t most_kept(const rf_device *device) {
    const struct rf_spare_blocks *s = device->spare;
    return s->expects_repeats ? RF_MIN(2 * s->most_held, device->physical.info.budget_bytes)
                              : s->most_held;
}

void rf_memory_expect_repeats(rf_device *device) {
    if (device->spare)
        device->spare->expects_repeats = true;
}

uint64_t rf_memory_room(const rf_device *device) {
    return device->physical.info.budget_bytes - device->held_bytes;
}

void rf_memory_trim(rf_device *device) {
    if (!device->spare)
        return;
    limit_spare(device, 0);
    free(device->spare->blocks);
    free(device->spare);
    device->spare = NULL;
}

/* The first allowed type with these flags, in the device's main heap if it is to be local. */
static int find_type(const rf_physical *p, uint32_t allowed, VkMemoryPropertyFlags flags) {
    for (uint32_t i = 0; i < p->memory.memoryTypeCount; i++) {
        VkMemoryType type = p->memory.memoryTypes[i];
        bool right_heap =
            !(flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) || type.heapIndex == p->heap;
        if ((allowed >> i & 1) && (type.propertyFlags & flags) == flags && right_heap)
            return (int)i;
    }
    return -1;
}

static int choose_type(const rf_physical *p, uint32_t allowed, VkMemoryPropertyFlags needed,
                       VkMemoryPropertyFlags preferred) {
    int type = find_type(p, allowed, needed | preferred);
    return type < 0 ? find_type(p, allowed, needed) : type;
}

uint64_t rf_memory_host_budget(const rf_device *device) {
    const rf_physical *p = &device->physical;
    /* Vulkan promises a mappable type. */
    uint32_t heap = p->memory.memoryTypes[choose_type(p, UINT32_MAX, mappable, cached)].heapIndex;
    uint64_t bytes = rf_physical_heap_budget(p, heap);
    /* An integrated GPU's budget comes out of it too, and spare blocks are a part of that. */
    uint64_t room = rf_memory_room(device), spare = device->spare ? device->spare->bytes : 0;
    if (heap == p->heap && !p->info.software)
        bytes -= RF_MIN(bytes, room - RF_MIN(room, spare));
    /* The last quarter is for the latent, the video's encoder and the file that is being read. */
    return RF_MIN(bytes, rf_host_memory_available("") / 4 * 3);
}

static bool allocate(rf_device *device, rf_memory *m, VkBufferUsageFlags usage,
                     VkMemoryPropertyFlags needed, VkMemoryPropertyFlags preferred, rf_error *err) {
    VkBufferCreateInfo buffer = {RF_VK_TYPE(BUFFER_CREATE_INFO), .size = m->bytes, .usage = usage};
    /* Shared, so that no buffer has to be handed from one queue's family to the other's. */
    const uint32_t families[] = {device->physical.queue_family, device->physical.transfer_family};
    if (families[0] != families[1]) {
        buffer.sharingMode = VK_SHARING_MODE_CONCURRENT;
        buffer.queueFamilyIndexCount = RF_COUNT(families);
        buffer.pQueueFamilyIndices = families;
    }
    if (!rf_vulkan_check(vkCreateBuffer(device->handle, &buffer, NULL, &m->buffer),
                         "create a buffer", err))
        return false;
    VkMemoryRequirements requirements;
    vkGetBufferMemoryRequirements(device->handle, m->buffer, &requirements);
    int type = choose_type(&device->physical, requirements.memoryTypeBits, needed, preferred);
    if (type < 0)
        return rf_fail(err, RF_FATAL, "the device has no memory type with flags %#x", needed);

    VkMemoryAllocateFlagsInfo addressable = {RF_VK_TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {RF_VK_TYPE(MEMORY_ALLOCATE_INFO), .pNext = &addressable,
                                 .allocationSize = requirements.size,
                                 .memoryTypeIndex = (uint32_t)type};
    return rf_vulkan_check(vkAllocateMemory(device->handle, &info, NULL, &m->memory),
                           "allocate a buffer", err) &&
           rf_vulkan_check(vkBindBufferMemory(device->handle, m->buffer, m->memory, 0),
                           "bind a buffer", err);
}

static bool allocate_on_device(rf_device *device, uint64_t bytes, rf_memory *memory,
                               rf_error *err) {
    *memory = (rf_memory){.bytes = bytes};
    VkBufferUsageFlags usage =
        transfers | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    if (!allocate(device, memory, usage, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0, err)) {
        rf_memory_free(device, memory);
        return false;
    }
    VkBufferDeviceAddressInfo info = {RF_VK_TYPE(BUFFER_DEVICE_ADDRESS_INFO),
                                      .buffer = memory->buffer};
    memory->address = vkGetBufferDeviceAddress(device->handle, &info);
    return true;
}

bool rf_memory_on_device(rf_device *device, uint64_t bytes, rf_memory *memory, rf_error *err) {
    const rf_physical *p = &device->physical;
    uint64_t needed = device->held_bytes + bytes;
    if (needed > p->info.budget_bytes) {
        rf_fail(err, RF_TRANSIENT,
                "out of device memory: needs at least %.3f GiB, the budget is %.3f GiB",
                rf_gib(needed), rf_gib(p->info.budget_bytes));
        return rf_set_memory_cause(err, needed);
    }

    if (!device->spare && !(device->spare = rf_calloc(1, sizeof *device->spare, err)))
        return false;
    if (!take_spare(device->spare, bytes, memory)) {
        limit_spare(device, RF_MAX(most_kept(device), needed) - needed);
        bool ok = allocate_on_device(device, bytes, memory, err);
        if (!ok && device->spare->bytes) { /* another process may have taken the room meanwhile */
            limit_spare(device, 0);
            ok = allocate_on_device(device, bytes, memory, err);
        }
        if (!ok)
            return err->cause == RF_CAUSE_DEVICE_MEMORY && rf_set_memory_cause(err, needed);
    }
    device->spare->most_held = RF_MAX(device->spare->most_held, needed);
    device->held_bytes += bytes;
    device->peak_bytes = RF_MAX(device->peak_bytes, device->held_bytes);
    return true;
}

bool rf_memory_on_host(rf_device *device, uint64_t bytes, rf_memory *memory, rf_error *err) {
    *memory = (rf_memory){.bytes = bytes};
    void *mapped = NULL;
    if (!allocate(device, memory, transfers, mappable, cached, err) ||
        !rf_vulkan_check(vkMapMemory(device->handle, memory->memory, 0, bytes, 0, &mapped),
                         "map a buffer", err)) {
        rf_memory_free(device, memory);
        return false;
    }
    memory->mapped = mapped;
    return true;
}

void rf_memory_free(rf_device *device, rf_memory *memory) {
    struct rf_spare_blocks *s = memory->address ? device->spare : NULL;
    if (memory->address)
        device->held_bytes -= memory->bytes;
    rf_error unread; /* it is then not kept */
    if (s && rf_grow(&s->blocks, &s->capacity, s->count + 1, sizeof *memory, &unread)) {
        s->blocks[s->count++] = *memory;
        s->bytes += memory->bytes;
    } else {
        destroy(device, memory);
    }
    *memory = (rf_memory){0};
}
