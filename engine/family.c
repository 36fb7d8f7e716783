#include "engine/family.h"

#include "engine/wan/wan.h"

#include <stdlib.h>
#include <string.h>

const rf_family *rf_family_find(const char *name, rf_error *err) {
    if (strcmp(name, rf_wan_family.name) == 0)
        return &rf_wan_family;
    rf_fail(err, RF_INVALID, "the model family \"%s\" is unknown to this release", name);
    return NULL;
}

bool rf_model_inspect(const rf_model_paths *paths, rf_model_info *info, rf_error *err) {
    if (rf_wan_family.inspect(paths, info, err))
        return true;
    rf_model_info_free(info);
    return false;
}

void rf_model_info_free(rf_model_info *info) {
    for (size_t i = 0; i < info->file_count; i++) {
        free(info->files[i].source);
        free(info->files[i].path);
    }
    free(info->files);
    cJSON_Delete(info->recipe);
    cJSON_Delete(info->dimensions);
    *info = (rf_model_info){0};
}
