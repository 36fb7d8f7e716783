#include "worker/attempt.h"

#include "base/alloc.h"
#include "io/catalog.h"
#include "io/image_store.h"
#include "worker/model_cache.h"
#include "worker/stages.h"

#include <stdlib.h>

static bool track_fetch(void *tracker, uint64_t done, uint64_t total) {
    return rf_tracker_update(tracker, RF_DOING_FETCH, (double)done, (int64_t)total);
}

static bool track_upload(void *tracker, uint64_t done, uint64_t total) {
    return rf_tracker_update(tracker, RF_DOING_UPLOAD, (double)done, (int64_t)total);
}

/* What an attempt has in the cache. Starts zeroed. */
typedef struct {
    rf_manifest manifest;
    char *model; /* a folder */
    char *loras[RF_SETTINGS_MAX_LORAS];
} fetched;

/* The caller frees the manifest, even on failure, and the folder that is returned. */
static char *fetch_shards(rf_workshop *shop, const rf_sha256 *hash, rf_stage stage,
                          rf_manifest *manifest, rf_error *err) {
    if (!rf_catalog_load(shop->store, hash, manifest, err))
        return NULL;
    return rf_model_cache_fetch(shop->cache_dir, shop->store, hash, manifest, stage,
                                (rf_transfer){track_fetch, &shop->tracker}, err);
}

static bool fetch_lora(rf_workshop *shop, const rf_lora_use *lora, char **path, rf_error *err) {
    rf_manifest manifest = {0};
    char *folder = fetch_shards(shop, &lora->manifest, RF_STAGE_DENOISE, &manifest, err);
    *path = folder ? rf_format(err, "%s/%s", folder, manifest.shards[0].path) : NULL;
    free(folder);
    rf_manifest_free(&manifest);
    return *path || rf_wrap(err, "the LoRA %s", lora->name);
}

static bool fetch_object(rf_workshop *shop, const char *key, const char *path, rf_error *err) {
    return rf_store_get_file(shop->store, key, path, (rf_transfer){track_fetch, &shop->tracker},
                             err);
}

static bool fetch(rf_workshop *shop, const rf_task *task, fetched *got, rf_error *err) {
    if (!rf_workspace_mend(&shop->workspace, err))
        return false;
    got->model = fetch_shards(shop, &task->manifest, task->stage, &got->manifest, err);
    if (!got->model)
        return false;
    if (task->stage == RF_STAGE_DECODE)
        return fetch_object(shop, task->input, shop->workspace.latent, err);
    const rf_settings *settings = &task->settings;
    for (size_t i = 0; i < settings->lora_count; i++)
        if (!fetch_lora(shop, &settings->loras[i], &got->loras[i], err))
            return false;
    rf_image_key key = rf_image_store_key(&settings->image.sha256);
    return !settings->image.name || fetch_object(shop, key.text, shop->workspace.image, err);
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
static rf_task_status render(rf_workshop *shop, const rf_task *task, const fetched *got,
                             rf_error *err) {
    rf_stage_files files = {.family = got->manifest.family,
                            .model.model = got->model,
                            .latent = shop->workspace.latent,
                            .video = shop->workspace.video,
                            .image = shop->workspace.image};
    for (size_t i = 0; i < task->settings.lora_count; i++)
        files.loras[i] = got->loras[i];
    if (rf_stage_run(shop->device, task, &files, &shop->tracker, err))
        return upload(shop, task, err) ? RF_TASK_SUCCEEDED : RF_TASK_FAILED;
    bool hopeless = err->kind == RF_INVALID && rf_workspace_is_intact(&shop->workspace);
    return hopeless ? RF_TASK_REFUSED : RF_TASK_FAILED;
}

rf_task_status rf_attempt_run(rf_workshop *shop, const rf_task *task, rf_error *err) {
    fetched got = {0};
    rf_task_status status =
        fetch(shop, task, &got, err) ? render(shop, task, &got, err) : RF_TASK_FAILED;
    rf_workspace_empty(&shop->workspace);
    rf_manifest_free(&got.manifest);
    free(got.model);
    for (size_t i = 0; i < task->settings.lora_count; i++)
        free(got.loras[i]);
    return status == RF_TASK_FAILED && err->kind == RF_STOPPED ? RF_TASK_RELEASED : status;
}
