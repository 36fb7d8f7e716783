#include "scheduler/plan_memo.h"

#include "base/numbers.h"

#include <string.h>

/* Without what no plan depends on, and with no string that the job owns. */
static rf_settings kind_of(const rf_job *job) {
    static char none[] = "";
    rf_settings kind = job->settings;
    kind.prompt = kind.negative_prompt = none;
    kind.seed = 0;
    kind.image = (rf_image_ref){.size = kind.image.size};
    for (size_t i = 0; i < kind.lora_count; i++)
        kind.loras[i].name = NULL;
    return kind;
}

bool rf_plan_memo_recall(const rf_plan_memo *memo, rf_job *job) {
    rf_settings settings = kind_of(job);
    for (size_t i = 0; i < RF_MIN(memo->kept, RF_COUNT(memo->kinds)); i++) {
        const struct rf_planned_kind *kind = &memo->kinds[i];
        rf_size image = kind->settings.image.size;
        if (!rf_sha256_equal(&kind->manifest, &job->manifest) ||
            !rf_settings_equal(&kind->settings, &settings) ||
            image.width != settings.image.size.width || image.height != settings.image.size.height)
            continue;
        memcpy(job->stages, kind->stages, sizeof job->stages);
        return true;
    }
    return false;
}

void rf_plan_memo_keep(rf_plan_memo *memo, const rf_job *job) {
    struct rf_planned_kind *kind = &memo->kinds[memo->kept++ % RF_COUNT(memo->kinds)];
    kind->manifest = job->manifest;
    kind->settings = kind_of(job);
    memcpy(kind->stages, job->stages, sizeof job->stages);
}
