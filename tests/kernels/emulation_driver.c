/* emulation_driver FOLDER TIER M N K INT8_K LANES: device 0 poses as one with such fragments. Its
 * probes and quad kernels come from FOLDER. Prints the kernel set that it gets. If that is the quad
 * set, checks its kernels. */
#include "base/files.h"
#include "base/numbers.h"
#include "engine/gpu/physical.h"
#include "engine/ops/check/check.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool real_find(int index, rf_physical *physical, rf_error *err) __asm__("__real_rf_physical_find");
bool find(int index, rf_physical *physical, rf_error *err) __asm__("__wrap_rf_physical_find");

static uint32_t sizes[5];

bool find(int index, rf_physical *physical, rf_error *err) {
    if (!real_find(index, physical, err))
        return false;
    for (rf_tier tier = RF_TIER_COOP_F16; tier <= RF_TIER_COOP; tier++) {
        physical->info.offers[tier] = true;
        physical->fragments[tier] = (rf_fragment_shape){sizes[0], sizes[1], sizes[2]};
        physical->int8_depths[tier] = sizes[3];
    }
    physical->info.subgroup_size = sizes[4];
    physical->can_require_subgroup_size = false;
    return true;
}

static const char *folder;
static const rf_kernel_set *quad;
static PFN_vkCreateShaderModule create_module;
static PFN_vkCreateDevice create_device;

/* The emulated kernels need no extension. */
static VkResult create_plain_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                    const VkAllocationCallbacks *memory, VkDevice *device) {
    VkDeviceCreateInfo other = *info;
    other.enabledExtensionCount = 0;
    for (VkBaseOutStructure *s = (void *)other.pNext; s; s = s->pNext)
        if (s->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR)
            s->pNext = NULL;
    return create_device(physical, &other, memory, device);
}

static VkResult create_emulated_module(VkDevice device, const VkShaderModuleCreateInfo *info,
                                       const VkAllocationCallbacks *memory,
                                       VkShaderModule *module) {
    const rf_shader *const emulated[] = {rf_kernel_set_in_f16(quad)->layout_probe,
                                         quad->layout_probe,
                                         quad->int8_layout_probe,
                                         quad->linear.shader,
                                         quad->int8_linear.shader,
                                         quad->attention[0].shader,
                                         quad->attention[0].left_queries};
    VkShaderModuleCreateInfo other = *info;
    char *code = NULL;
    rf_error err;
    for (size_t i = 0; i < RF_COUNT(emulated); i++)
        if (!code && info->pCode == emulated[i]->code) {
            code = rf_file_read(rf_path_join(folder, emulated[i]->name).text, RF_MIB * 16,
                                &other.codeSize, &err);
            other.pCode = (const void *)code;
        }
    VkResult result =
        other.pCode ? create_module(device, &other, memory, module) : VK_ERROR_UNKNOWN;
    free(code);
    return result;
}

static void note(void *context, const char *failure) {
    (void)context;
    EXPECT_THAT(!failure, "%s", failure ? failure : "");
}

static void check_kernels(rf_device *device) {
    static rf_kernel_set set;
    set = *quad; /* the portable set's attention is not emulated */
    set.attention[1] = rf_kernel_set_of_tier(RF_TIER_PLAIN)->attention[0];
    rf_device_target(device)->set = &set;
    rf_check t = {.device = device, .note = note};
    rf_check_products(&t);
    rf_check_int8(&t);
    rf_check_attention(&t);
    rf_check_end(&t);
}

int main(int argc, char **argv) {
    rf_error err = {0};
    if (argc != 3 + RF_COUNT(sizes) || !EXPECT_OK(rf_vulkan_instance(&err) != NULL, err))
        return EXIT_FAILURE;
    folder = argv[1];
    for (size_t i = 0; i < RF_COUNT(sizes); i++)
        sizes[i] = (uint32_t)strtoul(argv[3 + i], NULL, 10);
    for (quad = rf_kernel_sets;
         !quad->layout_probe || strcmp(rf_tier_name(quad->tier), argv[2]) != 0;)
        quad++;
    create_module = vkCreateShaderModule;
    vkCreateShaderModule = create_emulated_module;
    create_device = vkCreateDevice;
    vkCreateDevice = create_plain_device;

    rf_device *device =
        rf_device_open(&(rf_device_request){.kernels = argv[2], .kernel_set = "quad"}, &err);
    if (EXPECT_OK(device != NULL, err)) {
        printf("%s set\n", rf_device_kernel_set(device)->name);
        if (rf_device_kernel_set(device) == quad)
            check_kernels(device);
    }
    rf_device_close(device);
    return rf_test_finish();
}
