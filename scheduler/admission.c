#include "scheduler/admission.h"

#include "base/entropy.h"
#include "io/catalog.h"

#include <assert.h>

static_assert((int)RF_KERNELS == RF_TIER_COUNT && (int)RF_KERNELS_COOP == RF_TIER_COOP &&
                  (int)RF_KERNELS_PLAIN == RF_TIER_PLAIN,
              "records number the tiers as the engine does");

bool rf_admission_pin(rf_store *store, const rf_request *request, rf_pinned_model *model,
                      rf_error *err) {
    if (!*request->labels.model)
        return rf_fail(err, RF_INVALID, "model is missing");
    rf_sha256 hash;
    if (!rf_catalog_resolve(store, request->labels.model, &hash, err))
        return false;
    if (rf_sha256_equal(&hash, &model->hash))
        return true;
    rf_manifest_free(&model->manifest);
    bool ok = rf_catalog_load(store, &hash, &model->manifest, err);
    model->hash = ok ? hash : (rf_sha256){0};
    return ok;
}

bool rf_admission_plan(const rf_manifest *model, const rf_settings *settings, rf_stage stage,
                       rf_kernels kernels, rf_stage_plan *plan, rf_error *err) {
    const rf_family *family = rf_family_find(model->family, err);
    rf_video_spec spec = RF_VIDEO_SPEC_OF(settings);
    rf_engine_stage part = stage == RF_STAGE_DENOISE ? RF_ENGINE_DENOISE : RF_ENGINE_DECODE;
    return family && family->plan(model->dimensions, &spec, part, (rf_tier)kernels, plan, err);
}

static bool plan_stages(const rf_manifest *model, rf_job *job, rf_error *err) {
    for (rf_stage stage = 0; stage < RF_STAGES; stage++) {
        job->stages[stage].name = stage;
        for (rf_kernels kernels = 0; kernels < RF_KERNELS; kernels++) {
            rf_stage_plan plan;
            if (!rf_admission_plan(model, &job->settings, stage, kernels, &plan, err))
                return false;
            job->stages[stage].needs[kernels] = (int64_t)plan.device_bytes;
        }
    }
    return true;
}

bool rf_admission_prepare(const rf_request *request, const rf_pinned_model *model, rf_job *job,
                          rf_error *err) {
    *job = (rf_job){.labels = request->labels,
                    .digest = request->digest,
                    .manifest = model->hash,
                    .generation = 1};
    uint64_t drawn;
    /* 32 bits, so that any tool takes the seed back without rounding it. */
    bool ok = rf_entropy(&drawn, err) &&
              rf_request_settle(request, &model->manifest, (uint32_t)drawn, &job->settings,
                                job->warning, err) &&
              plan_stages(&model->manifest, job, err);
    if (!ok)
        rf_job_free(job);
    return ok;
}

bool rf_admission_fail_taken(const char *id, rf_error *err) {
    return rf_fail(err, RF_INVALID, "the id %s belongs to another request: choose a new one", id);
}
