#include "base/text.h"
#include "cli/command.h"
#include "engine/gpu/device.h"

static cJSON *describe(const rf_device_info *device) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddNumberToObject(object, "index", device->index);
    cJSON_AddStringToObject(object, "name", device->name);
    cJSON_AddStringToObject(object, "driver", device->driver);
    cJSON_AddBoolToObject(object, "software", device->software);
    cJSON_AddStringToObject(object, "kernels", rf_tier_name(device->tier));
    cJSON *offers = cJSON_AddArrayToObject(object, "offers");
    for (rf_tier tier = 0; offers && tier < RF_TIER_COUNT; tier++)
        if (device->offers[tier])
            cJSON_AddItemToArray(offers, cJSON_CreateString(rf_tier_name(tier)));
    cJSON_AddNumberToObject(object, "subgroup_size", device->subgroup_size);
    cJSON_AddNumberToObject(object, "memory_bytes", (double)device->memory_bytes);
    cJSON_AddNumberToObject(object, "budget_bytes", (double)device->budget_bytes);
    return object;
}

static void print(const rf_device_info *device) {
    printf("%d: %s%s\n", device->index, device->name, device->software ? " (runs on the CPU)" : "");
    printf("   driver:  %s\n", device->driver);
    printf("   memory:  %s free of %s\n", rf_bytes((int64_t)device->budget_bytes).text,
           rf_bytes((int64_t)device->memory_bytes).text);
    printf("   kernels: %s (default)", rf_tier_name(device->tier));
    for (rf_tier tier = 0; tier < RF_TIER_COUNT; tier++)
        if (device->offers[tier] && tier != device->tier)
            printf(", %s", rf_tier_name(tier));
    putchar('\n');
}

static bool run(const rf_args *args, rf_error *err) {
    rf_device_list list;
    if (!rf_devices_list(&list, err))
        return false;
    if (!args->json) {
        for (size_t i = 0; i < list.count; i++)
            print(&list.devices[i]);
        return true;
    }
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; array && i < list.count; i++)
        cJSON_AddItemToArray(array, describe(&list.devices[i]));
    return rf_print_json(array, err);
}

const rf_command rf_devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "List this machine's devices, their memory and their kernel tiers.",
    .example = "--json",
    .options = (const rf_option *const[]){rf_json_options, NULL},
    .run = run,
};
