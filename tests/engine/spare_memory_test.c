/* Freed device memory that is kept for reuse, seen by wrapping the driver's functions. */
#include "base/numbers.h"
#include "engine/gpu/device.h"
#include "engine/gpu/memory.h"
#include "tests/support/test.h"

#include <stdlib.h>

static PFN_vkAllocateMemory allocate;
static PFN_vkFreeMemory release;

static struct {
    struct {
        VkDeviceMemory memory;
        uint64_t bytes;
    } blocks[64];
    uint64_t bytes, most_bytes;
    int allocations;
} seen;

static void replace_block(VkDeviceMemory old, VkDeviceMemory new, uint64_t bytes) {
    for (size_t i = 0; i < RF_COUNT(seen.blocks); i++)
        if (seen.blocks[i].memory == old) {
            seen.bytes += bytes - seen.blocks[i].bytes;
            seen.most_bytes = RF_MAX(seen.most_bytes, seen.bytes);
            seen.blocks[i].memory = new;
            seen.blocks[i].bytes = bytes;
            return;
        }
}

static VkResult watch_allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory) {
    VkResult result = allocate(device, info, callbacks, memory);
    seen.allocations++;
    replace_block(NULL, *memory, info->allocationSize);
    return result;
}

static void watch_release(VkDevice device, VkDeviceMemory memory,
                          const VkAllocationCallbacks *callbacks) {
    replace_block(memory, NULL, 0);
    release(device, memory, callbacks);
}

static rf_memory take(rf_device *device, uint64_t mib) {
    rf_error err = {0};
    rf_memory memory = {0};
    EXPECT_OK(rf_memory_on_device(device, mib * RF_MIB, &memory, &err), err);
    return memory;
}

static void test_a_block_serves_its_own_size_again(rf_device *device) {
    uint64_t room = rf_device_room(device);
    rf_memory one = take(device, 1), two = take(device, 2);
    VkDeviceAddress of_one = one.address, of_two = two.address;
    rf_memory_free(device, &one);
    rf_memory_free(device, &two);
    EXPECT(seen.bytes == 3 * RF_MIB && rf_device_room(device) == room);
    one = take(device, 1);
    two = take(device, 2);
    EXPECT(one.address == of_one && two.address == of_two && seen.allocations == 2);
    rf_memory another = take(device, 1);
    EXPECT(another.address != of_one && seen.allocations == 3);
    rf_memory_free(device, &one);
    rf_memory_free(device, &two);
    rf_memory_free(device, &another);
}

static void test_no_more_is_kept_than_was_ever_held(rf_device *device) {
    enum { TURNS = 500 };
    rf_memory slots[8] = {0};
    uint64_t held = 0, most_held = 0;
    unsigned seed = 1;
    for (int turn = 0; turn < TURNS; turn++) {
        rf_memory *slot = &slots[rand_r(&seed) % RF_COUNT(slots)];
        held -= slot->bytes;
        rf_memory_free(device, slot);
        *slot = take(device, 1 + rand_r(&seed) % 5);
        held += slot->bytes;
        most_held = RF_MAX(most_held, held);
        if (!EXPECT(seen.most_bytes == most_held))
            break;
    }
    EXPECT(seen.allocations < TURNS && rf_device_take_peak(device) == most_held);
    for (size_t i = 0; i < RF_COUNT(slots); i++)
        rf_memory_free(device, &slots[i]);
}

static int allocations_of_turns(rf_device *device) {
    int before = seen.allocations;
    for (int turn = 0; turn < 10; turn++) {
        rf_memory block = take(device, 3 + turn % 2);
        rf_memory_free(device, &block);
    }
    return seen.allocations - before;
}

static void test_repeated_stages_keep_their_blocks_within_the_budget(rf_device *device) {
    EXPECT(allocations_of_turns(device) == 10 && seen.most_bytes == 4 * RF_MIB);
    rf_memory_expect_repeats(device);
    EXPECT(allocations_of_turns(device) == 1 && seen.most_bytes == 7 * RF_MIB);
    rf_device_measure(device, 6 * RF_MIB);
    seen.most_bytes = 0;
    allocations_of_turns(device);
    rf_memory_expect_repeats(device);
    EXPECT(allocations_of_turns(device) == 10 && seen.most_bytes == 4 * RF_MIB);
}

static void test_measuring_releases_them(rf_device *device) {
    rf_memory held = take(device, 1), spare = take(device, 4);
    rf_memory_free(device, &spare);
    rf_device_measure(device, 3 * RF_MIB);
    EXPECT(seen.bytes == RF_MIB);
    rf_memory_free(device, &held);
    seen.most_bytes = 0;
    for (uint64_t mib = 1; mib <= 3; mib++) {
        held = take(device, mib);
        rf_memory_free(device, &held);
    }
    EXPECT(seen.most_bytes == 3 * RF_MIB); /* what was held before no longer counts */
}

int main(void) {
    rf_error err = {0};
    if (!EXPECT_OK(rf_vulkan_instance(&err) != NULL, err))
        return rf_test_finish();
    allocate = vkAllocateMemory;
    release = vkFreeMemory;
    vkAllocateMemory = watch_allocate;
    vkFreeMemory = watch_release;
    void (*const tests[])(rf_device *) = {
        test_a_block_serves_its_own_size_again, test_no_more_is_kept_than_was_ever_held,
        test_repeated_stages_keep_their_blocks_within_the_budget, test_measuring_releases_them};
    for (size_t i = 0; i < RF_COUNT(tests); i++) {
        rf_device *device = rf_device_open(&(rf_device_request){.kernels = "plain"}, &err);
        if (!EXPECT_OK(device != NULL, err))
            break;
        memset(&seen, 0, sizeof seen);
        tests[i](device);
        rf_device_close(device);
        EXPECT(seen.bytes == 0);
    }
    return rf_test_finish();
}
