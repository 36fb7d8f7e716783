#include "worker/attempt.h"

#include "io/catalog.h"
#include "worker/model_cache.h"
#include "worker/stages.h"

#include <stdlib.h>

static bool track_fetch(void *tracker, uint64_t done, uint64_t total) {
    return rf_tracker_update(tracker, RF_DOING_FETCH, (double)done, (int64_t)total);
}

static bool track_upload(void *tracker, uint64_t done, uint64_t total) {
    return rf_tracker_update(tracker, RF_DOING_UPLOAD, (double)done, (int64_t)total);
}

/* The caller frees the manifest and the model's folder, even on failure. */
static bool fetch(rf_workshop *shop, const rf_task *task, rf_manifest *manifest, char **model,
                  rf_error *err) {
    rf_transfer progress = {track_fetch, &shop->tracker};
    if (!rf_workspace_mend(&shop->workspace, err) ||
        !rf_catalog_load(shop->store, &task->manifest, manifest, err))
        return false;
    *model = rf_model_cache_fetch(shop->cache_dir, shop->store, &task->manifest, manifest,
                                  task->stage, progress, err);
    return *model && (!*task->input || rf_store_get_file(shop->store, task->input,
                                                         shop->workspace.latent, progress, err));
}

static bool upload(rf_workshop *shop, const rf_task *task, rf_error *err) {
    bool is_video = task->stage == RF_STAGE_DECODE;
    return rf_store_put_file(shop->store, task->output,
                             is_video ? "video/mp4" : "application/octet-stream",
                             is_video ? shop->workspace.video : shop->workspace.latent,
                             (rf_transfer){track_upload, &shop->tracker}, err);
}

/* Only the engine can find fault with the task itself: a file that this worker can't fetch or
 * store, or that vanished with its cache, another attempt may. */
static rf_task_status render(rf_workshop *shop, const rf_task *task, const char *family,
                             const char *model, rf_error *err) {
    rf_stage_files files = {
        family, {.model = model}, shop->workspace.latent, shop->workspace.video};
    if (rf_stage_run(shop->device, task, &files, &shop->tracker, err))
        return upload(shop, task, err) ? RF_TASK_SUCCEEDED : RF_TASK_FAILED;
    bool hopeless = err->kind == RF_INVALID && rf_workspace_is_intact(&shop->workspace);
    return hopeless ? RF_TASK_REFUSED : RF_TASK_FAILED;
}

rf_task_status rf_attempt_run(rf_workshop *shop, const rf_task *task, rf_error *err) {
    rf_manifest manifest = {0};
    char *model = NULL;
    rf_task_status status = fetch(shop, task, &manifest, &model, err)
                                ? render(shop, task, manifest.family, model, err)
                                : RF_TASK_FAILED;
    rf_workspace_empty(&shop->workspace);
    rf_manifest_free(&manifest);
    free(model);
    return status == RF_TASK_FAILED && err->kind == RF_STOPPED ? RF_TASK_RELEASED : status;
}
