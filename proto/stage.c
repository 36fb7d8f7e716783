#include "proto/stage.h"

#include <string.h>

static const char *const names[RF_STAGES] = {
    [RF_STAGE_DENOISE] = "denoise",
    [RF_STAGE_DECODE] = "decode",
};

const char *rf_stage_name(rf_stage stage) {
    return names[stage];
}

bool rf_stage_parse(const char *name, rf_stage *stage) {
    for (rf_stage each = 0; name && each < RF_STAGES; each++) {
        if (strcmp(name, names[each]) == 0) {
            *stage = each;
            return true;
        }
    }
    return false;
}
