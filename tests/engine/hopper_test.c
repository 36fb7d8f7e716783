/* When a device uses the Hopper kernels. Device 0 poses as a Hopper GPU whose PTX does nothing. */
#include "base/files.h"
#include "base/numbers.h"
#include "engine/gpu/layout_probe.h"
#include "engine/gpu/physical.h"
#include "engine/ops/self_test.h"
#include "tests/engine/small_run.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

#include <glob.h>
#include <stdatomic.h>
#include <stdlib.h>

static PFN_vkCreateDevice create_device;
static PFN_vkQueueSubmit submit;

static struct {
    int proofs, devices;
    atomic_int modules;
    bool has_ptx, is_lost; /* of the last device */
} seen;

bool __real_rf_physical_find(int index, rf_physical *physical, rf_error *err);
bool __wrap_rf_physical_find(int index, rf_physical *physical, rf_error *err);

bool __wrap_rf_physical_find(int index, rf_physical *physical, rf_error *err) {
    if (!__real_rf_physical_find(index, physical, err))
        return false;
    physical->info.tier = RF_TIER_COOP;
    physical->info.offers[RF_TIER_COOP] = true;
    physical->fragments[RF_TIER_COOP] = (rf_fragment_shape){8, 8, 8};
    physical->hopper_multiprocessors = 132;
    return true;
}

bool __wrap_rf_layout_probe(rf_device *device, const rf_kernel_set *set, const rf_shader *shader,
                            rf_fragment_shape shape, rf_matrix_layout *layout, bool *found,
                            rf_error *err);

/* The driver has no bf16 fragments to probe. */
bool __wrap_rf_layout_probe(rf_device *device, const rf_kernel_set *set, const rf_shader *shader,
                            rf_fragment_shape shape, rf_matrix_layout *layout, bool *found,
                            rf_error *err) {
    (void)device, (void)set, (void)shader, (void)shape, (void)layout, (void)err;
    *found = false;
    return true;
}

/* Asks the driver for cooperative matrices alone, without bf16 or PTX. */
static VkResult create_lesser_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                     const VkAllocationCallbacks *memory, VkDevice *device) {
    seen.devices++;
    seen.is_lost = seen.has_ptx = false;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        seen.has_ptx |=
            strcmp(info->ppEnabledExtensionNames[i], VK_NVX_BINARY_IMPORT_EXTENSION_NAME) == 0;
    for (VkBaseOutStructure *link = (void *)info->pNext; link; link = link->pNext)
        if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR)
            link->pNext = NULL;
    VkDeviceCreateInfo lesser = *info;
    lesser.enabledExtensionCount = info->enabledExtensionCount > 0;
    return create_device(physical, &lesser, memory, device);
}

static VkResult submit_unless_lost(VkQueue queue, uint32_t count, const VkSubmitInfo *infos,
                                   VkFence fence) {
    return seen.is_lost ? VK_ERROR_DEVICE_LOST : submit(queue, count, infos, fence);
}

static VkResult create_module(VkDevice device, const VkCuModuleCreateInfoNVX *info,
                              const VkAllocationCallbacks *memory, VkCuModuleNVX *module) {
    (void)device, (void)info, (void)memory;
    seen.modules++;
    *module = NULL;
    return VK_SUCCESS;
}

static VkResult create_function(VkDevice device, const VkCuFunctionCreateInfoNVX *info,
                                const VkAllocationCallbacks *memory, VkCuFunctionNVX *function) {
    (void)device, (void)info, (void)memory;
    *function = (VkCuFunctionNVX)&seen;
    return VK_SUCCESS;
}

static void destroy_function(VkDevice device, VkCuFunctionNVX function,
                             const VkAllocationCallbacks *memory) {
    (void)device, (void)function, (void)memory;
}

static void launch_nothing(VkCommandBuffer commands, const VkCuLaunchInfoNVX *info) {
    (void)commands, (void)info;
}

static void wrap_driver(void) {
    create_device = vkCreateDevice;
    submit = vkQueueSubmit;
    vkCreateDevice = create_lesser_device;
    vkQueueSubmit = submit_unless_lost;
    vkCreateCuModuleNVX = create_module;
    vkCreateCuFunctionNVX = create_function;
    vkDestroyCuFunctionNVX = destroy_function;
    vkCmdCuLaunchKernelNVX = launch_nothing;
}

static bool pass(rf_device *device, rf_error *err) {
    (void)err;
    seen.proofs++;
    return EXPECT(strcmp(rf_device_kernel_set(device)->name, "hopper") == 0);
}

static bool answer_wrongly(rf_device *device, rf_error *err) {
    seen.proofs++;
    bool ok = rf_device_self_test(device, err);
    EXPECT_ERROR(ok, *err, "is right");
    return ok;
}

static bool lose_device(rf_device *device, rf_error *err) {
    seen.proofs++;
    seen.is_lost = true;
    bool ok = rf_device_self_test(device, err);
    EXPECT_ERROR(ok, *err, "the device was lost");
    return ok;
}

static bool lack_memory(rf_device *device, rf_error *err) {
    seen.proofs++;
    rf_device_measure(device, 1);
    bool ok = rf_device_self_test(device, err);
    EXPECT_ERROR(ok, *err, "out of device memory");
    return ok;
}

/* Whether a device that is opened so has the Hopper set. Either way it must compute. */
static bool uses_hopper(rf_device_request request) {
    memset(&seen, 0, sizeof seen);
    rf_device *device = open_and_double(&request);
    bool uses = strcmp(rf_device_kernel_set(device)->name, "hopper") == 0;
    rf_device_close(device);
    return uses;
}

static rf_device_request passing(const char *folder) {
    return (rf_device_request){.pipeline_cache = folder, .self_test = pass};
}

static void test_a_pass_is_trusted_only_on_request(void) {
    rf_device_request request = passing(rf_scratch_path("passed"));
    EXPECT(uses_hopper(request) && seen.proofs == 1 && seen.devices == 1 && seen.has_ptx);
    EXPECT(uses_hopper(request) && seen.proofs == 1 && seen.modules > 0);
    request.trusts_earlier_pass = true;
    EXPECT(uses_hopper(request) && seen.proofs == 0 && seen.modules == 0);
}

static void test_with_no_cache_every_start_tests(void) {
    for (int i = 0; i < 2; i++)
        EXPECT(uses_hopper(passing(NULL)) && seen.proofs == 1);
}

static void test_a_failure_falls_back(const char *name, bool (*prove)(rf_device *, rf_error *),
                                      bool is_remembered) {
    const char *folder = rf_scratch_path(name);
    EXPECT(uses_hopper(passing(folder))); /* which a later failure must undo */
    EXPECT(!uses_hopper((rf_device_request){.pipeline_cache = folder, .self_test = prove}));
    EXPECT(seen.proofs == 1 && seen.devices == 2 && !seen.has_ptx);
    if (is_remembered)
        EXPECT(!uses_hopper(passing(folder)) && seen.proofs == 0 && seen.modules == 0);
    else
        EXPECT(uses_hopper(passing(folder)) && seen.proofs == 1);
}

/* Even one that now reads as a pass. */
static void test_a_damaged_verdict_is_tested_again(void) {
    const char *folder = rf_scratch_path("damaged");
    uses_hopper((rf_device_request){.pipeline_cache = folder, .self_test = answer_wrongly});
    rf_device_request trusting = passing(folder);
    trusting.trusts_earlier_pass = true;
    glob_t found;
    if (!EXPECT(glob(rf_path_join(folder, "*.hopper").text, 0, NULL, &found) == 0))
        return;
    rf_error err = {0};
    size_t size;
    char *bytes = rf_file_read(found.gl_pathv[0], 1024, &size, &err);
    EXPECT_OK(bytes != NULL, err);
    if (bytes) {
        bytes[size - 1] = 'P';
        const size_t sizes[] = {size, size - 1, 0};
        for (size_t i = 0; i < RF_COUNT(sizes); i++) {
            EXPECT_OK(rf_file_write(found.gl_pathv[0], bytes, sizes[i], &err), err);
            EXPECT(uses_hopper(trusting) && seen.proofs == 1);
            EXPECT(uses_hopper(trusting) && seen.proofs == 0);
        }
    }
    free(bytes);
    globfree(&found);
}

static void test_what_never_tries_them(void) {
    const char *folder = rf_scratch_path("untried");
    EXPECT(uses_hopper(passing(folder)));
    const rf_device_request requests[] = {
        {.pipeline_cache = folder, .self_test = pass, .kernel_set = "quad"},
        {.pipeline_cache = folder, .self_test = pass, .kernel_set = "portable"},
        {.pipeline_cache = folder, .self_test = pass, .kernels = "plain"},
        {.pipeline_cache = folder}};
    for (size_t i = 0; i < RF_COUNT(requests); i++)
        EXPECT(!uses_hopper(requests[i]) && !seen.proofs && !seen.modules && !seen.has_ptx);
}

int main(void) {
    unsetenv("REELFARM_VALIDATE"); /* the layer would see through the pose */
    rf_error err = {0};
    if (!EXPECT_OK(rf_vulkan_instance(&err) != NULL, err))
        return rf_test_finish();
    wrap_driver();
    test_a_pass_is_trusted_only_on_request();
    test_with_no_cache_every_start_tests();
    test_a_failure_falls_back("wrong", answer_wrongly, true);
    test_a_failure_falls_back("lost", lose_device, true);
    test_a_failure_falls_back("full", lack_memory, false);
    test_a_damaged_verdict_is_tested_again();
    test_what_never_tries_them();
    return rf_test_finish();
}
