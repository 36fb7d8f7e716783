#include "worker/attempt.h"

#include "base/alloc.h"
#include "io/catalog.h"
#include "io/image_store.h"

#include <stdlib.h>
#include <unistd.h>

static bool track_fetch(void *tracker, uint64_t done, uint64_t total) {
    return rf_tracker_update(tracker, RF_DOING_FETCH, (double)done, (int64_t)total);
}

static bool track_upload(void *tracker, uint64_t done, uint64_t total) {
    return rf_tracker_update(tracker, RF_DOING_UPLOAD, (double)done, (int64_t)total);
}

/* What an attempt has in the cache. Starts zeroed. */
typedef struct {
    rf_manifest manifest;
    rf_cached_model *model, *loras[RF_SETTINGS_MAX_LORAS];
    char *lora_paths[RF_SETTINGS_MAX_LORAS];
} fetched;

/* The caller frees the manifest, even on failure, and releases the result. */
static rf_cached_model *fetch_shards(const rf_attempt *a, const rf_sha256 *hash,
                                     rf_manifest *manifest, rf_error *err) {
    const rf_workshop *shop = a->shop;
    if (!rf_catalog_load(shop->store, hash, manifest, err))
        return NULL;
    return rf_model_cache_fetch(&shop->cache, shop->store, hash, manifest, a->task->stage,
                                (rf_transfer){track_fetch, a->tracker}, err);
}

static bool fetch_lora(const rf_attempt *a, const rf_lora_use *lora, rf_cached_model **held,
                       char **path, rf_error *err) {
    rf_manifest manifest = {0};
    *held = fetch_shards(a, &lora->manifest, &manifest, err);
    *path = *held ? rf_format(err, "%s/%s", rf_cached_model_folder(*held), manifest.shards[0].path)
                  : NULL;
    rf_manifest_free(&manifest);
    return *path || rf_wrap(err, "the LoRA %s", lora->name);
}

static bool fetch_input(const rf_attempt *a, const char *key, rf_error *err) {
    return rf_store_get_file(a->shop->store, key, a->input, (rf_transfer){track_fetch, a->tracker},
                             err);
}

static bool fetch(const rf_attempt *a, fetched *got, rf_error *err) {
    got->model = fetch_shards(a, &a->task->manifest, &got->manifest, err);
    if (!got->model)
        return false;
    if (a->task->stage == RF_STAGE_DECODE)
        return fetch_input(a, a->task->input, err);
    const rf_settings *settings = &a->task->settings;
    for (size_t i = 0; i < settings->lora_count; i++)
        if (!fetch_lora(a, &settings->loras[i], &got->loras[i], &got->lora_paths[i], err))
            return false;
    rf_image_key key = rf_image_store_key(&settings->image.sha256);
    return !settings->image.name || fetch_input(a, key.text, err);
}

/* By the lease, since the attempt before may still have its own. */
static bool name_files(rf_attempt *a, rf_error *err) {
    const char *folder = a->shop->workspace.folder, *lease = a->task->lease;
    bool decodes = a->task->stage == RF_STAGE_DECODE;
    a->input = rf_format(err, "%s/%s.%s", folder, lease, decodes ? "latent" : "image");
    a->output = rf_format(err, "%s/%s.%s", folder, lease, decodes ? "mp4" : "latent");
    return a->input && a->output;
}

static rf_task_status setback(const rf_error *err) {
    return err->kind == RF_STOPPED ? RF_TASK_RELEASED : RF_TASK_FAILED;
}

/* Only the engine can find fault with the task itself: a file that this worker can't fetch or
 * store, or that vanished with its cache, another attempt may. */
static rf_task_status render(rf_attempt *a, const fetched *got, rf_error *err) {
    rf_stage_files files = {.family = got->manifest.family,
                            .model.model = rf_cached_model_folder(got->model),
                            .latent = a->task->stage == RF_STAGE_DECODE ? a->input : a->output,
                            .video = a->output,
                            .image = a->input};
    for (size_t i = 0; i < a->task->settings.lora_count; i++)
        files.loras[i] = got->lora_paths[i];
    if (rf_stage_run(&a->shop->rig, a->task, &files, a->tracker, &a->rest, err))
        return RF_TASK_RUNNING;
    bool hopeless = err->kind == RF_INVALID && rf_workspace_is_intact(&a->shop->workspace);
    return hopeless ? RF_TASK_REFUSED : setback(err);
}

void rf_attempt_render(rf_attempt *attempt) {
    rf_error *err = &attempt->failure;
    fetched got = {0};
    bool ready = rf_workspace_mend(&attempt->shop->workspace, err) && name_files(attempt, err) &&
                 fetch(attempt, &got, err);
    attempt->status = ready ? render(attempt, &got, err) : setback(err);
    rf_manifest_free(&got.manifest);
    rf_cached_model_release(got.model);
    for (size_t i = 0; i < attempt->task->settings.lora_count; i++) {
        rf_cached_model_release(got.loras[i]);
        free(got.lora_paths[i]);
    }
}

static bool upload(const rf_attempt *a, rf_error *err) {
    bool is_video = a->task->stage == RF_STAGE_DECODE;
    return rf_store_put_file(a->shop->store, a->task->output,
                             is_video ? "video/mp4" : "application/octet-stream", a->output,
                             (rf_transfer){track_upload, a->tracker}, err);
}

static void remove_file(char *path) {
    if (path)
        unlink(path);
    free(path);
}

void rf_attempt_finish(rf_attempt *attempt) {
    rf_error *err = &attempt->failure;
    if (attempt->status == RF_TASK_RUNNING) {
        bool stored =
            rf_stage_finish(&attempt->rest, attempt->tracker, err) && upload(attempt, err);
        attempt->status = stored ? RF_TASK_SUCCEEDED : setback(err);
    }
    remove_file(attempt->input);
    remove_file(attempt->output);
}
