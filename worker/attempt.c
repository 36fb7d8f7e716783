#include "worker/attempt.h"

#include "base/alloc.h"
#include "base/draft.h"
#include "base/files.h"
#include "io/image_store.h"
#include "worker/checkpoint_search.h"

#include <stdio.h>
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
    rf_cached_model *model, *loras[RF_SETTINGS_MAX_LORAS];
    char *lora_paths[RF_SETTINGS_MAX_LORAS];
} fetched;

/* The caller releases the result. */
static rf_cached_model *fetch_shards(const rf_open_attempt *a, const rf_sha256 *hash,
                                     rf_error *err) {
    return rf_model_cache_fetch(&a->shop->cache, a->shop->store, hash, a->task->stage,
                                (rf_transfer){track_fetch, a->tracker}, err);
}

static bool fetch_lora(const rf_open_attempt *a, const rf_lora_use *lora, rf_cached_model **held,
                       char **path, rf_error *err) {
    *held = fetch_shards(a, &lora->manifest, err);
    *path = *held ? rf_format(err, "%s/%s", rf_cached_model_folder(*held),
                              rf_cached_model_manifest(*held)->shards[0].path)
                  : NULL;
    return *path || rf_wrap(err, "the LoRA %s", lora->name);
}

/* Unlike rf_store_get_file it does not wait for the disk: the file dies with the process anyway. */
static bool fetch_input(const rf_open_attempt *a, const char *key, rf_error *err) {
    rf_draft draft;
    bool ok =
        rf_draft_open(&draft, a->input, err) &&
        rf_store_get_range(a->shop->store, key, (rf_byte_range){0, INT64_MAX},
                           rf_draft_sink(&draft), (rf_transfer){track_fetch, a->tracker}, err) &&
        (rename(draft.path, a->input) == 0 || rf_fail_errno(err, "write", a->input));
    rf_draft_close(&draft);
    return ok;
}

static bool fetch(const rf_open_attempt *a, fetched *got, rf_error *err) {
    bool has_latent = rf_workshop_take_latent(a->shop, a->task->input, a->input);
    got->model = fetch_shards(a, &a->task->manifest, err);
    if (!got->model)
        return false;
    if (a->task->stage == RF_STAGE_DECODE)
        return has_latent || fetch_input(a, a->task->input, err);
    const rf_settings *settings = &a->task->settings;
    for (size_t i = 0; i < settings->lora_count; i++)
        if (!fetch_lora(a, &settings->loras[i], &got->loras[i], &got->lora_paths[i], err))
            return false;
    rf_image_key key = rf_image_store_key(&settings->image.sha256);
    return !settings->image.name || fetch_input(a, key.text, err);
}

/* By the lease, since the attempt before may still have its own. */
static bool name_files(rf_open_attempt *a, rf_error *err) {
    const char *folder = a->shop->workspace.folder, *lease = a->task->lease;
    bool decodes = a->task->stage == RF_STAGE_DECODE;
    a->input = rf_format(err, "%s/%s.%s", folder, lease, decodes ? "latent" : "image");
    a->output = rf_format(err, "%s/%s.%s", folder, lease, decodes ? "mp4" : "latent");
    return a->input && a->output;
}

static rf_task_status setback(const rf_error *err) {
    return err->kind == RF_STOPPED ? RF_TASK_RELEASED : RF_TASK_FAILED;
}

static bool arrange_checkpoints(void *context, const rf_family *family, rf_video_spec *spec,
                                rf_error *err) {
    rf_open_attempt *a = context;
    const rf_workshop *shop = a->shop;
    rf_checkpoint_search search = {a->task, a->tracker, shop->store, family, spec};
    if (!rf_checkpoint_find(&search, &a->resumed, err))
        return false;
    if (!rf_tracker_update(a->tracker, RF_DOING_LOAD, 0, 1))
        return rf_fail(err, RF_STOPPED, "stopped on request");
    rf_checkpoint_saver_config config = {.task = a->task,
                                         .tracker = a->tracker,
                                         .heartbeat = shop->heartbeat,
                                         .store = shop->store,
                                         .folder = shop->workspace.folder,
                                         .interval_seconds = shop->checkpoint_seconds};
    a->saver = rf_checkpoint_saver_open(&config, err);
    if (!a->saver)
        return false;
    spec->checkpointing = rf_checkpoint_saver_hooks(a->saver);
    spec->checkpointing.resume = a->resumed.size > 0 ? a->resumed.data : NULL;
    spec->checkpointing.resume_size = a->resumed.size;
    return true;
}

/* Only the engine can find fault with the task itself: a file that this worker can't fetch or
 * store, or that vanished with its cache, another attempt may. */
static rf_task_status render(rf_open_attempt *a, const fetched *got, rf_error *err) {
    rf_stage_files files = {.family = rf_cached_model_manifest(got->model)->family,
                            .model.model = rf_cached_model_folder(got->model),
                            .latent = a->task->stage == RF_STAGE_DECODE ? a->input : a->output,
                            .video = a->output,
                            .image = a->input,
                            .arrange_checkpoints = arrange_checkpoints,
                            .context = a};
    for (size_t i = 0; i < a->task->settings.lora_count; i++)
        files.loras[i] = got->lora_paths[i];
    bool ok = rf_stage_run(&a->shop->rig, a->task, &files, a->tracker, &a->rest, err);
    free(a->resumed.data);
    rf_workshop_note_model(a->shop, a->task, files.model.model);
    if (ok)
        return RF_TASK_RUNNING;
    bool hopeless = err->kind == RF_INVALID && rf_workspace_is_intact(&a->shop->workspace);
    return hopeless ? RF_TASK_REFUSED : setback(err);
}

void rf_attempt_render(rf_open_attempt *attempt) {
    rf_error *err = &attempt->failure;
    rf_workshop *shop = attempt->shop;
    if (attempt->task->stage == RF_STAGE_DENOISE)
        rf_tracker_keep_checkpoints(attempt->tracker);
    fetched got = {0};
    rf_prefetcher_defer(shop->prefetcher, true);
    bool ready = rf_workspace_mend(&shop->workspace, err) && name_files(attempt, err) &&
                 fetch(attempt, &got, err);
    rf_prefetcher_defer(shop->prefetcher, false);
    attempt->status = ready ? render(attempt, &got, err) : setback(err);
    rf_workshop_report_residents(shop);
    rf_cached_model_release(got.model);
    for (size_t i = 0; i < attempt->task->settings.lora_count; i++) {
        rf_cached_model_release(got.loras[i]);
        free(got.lora_paths[i]);
    }
}

static bool upload(const rf_open_attempt *a, rf_error *err) {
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

void rf_attempt_finish(rf_open_attempt *attempt) {
    rf_error *err = &attempt->failure;
    if (attempt->status == RF_TASK_RUNNING) {
        bool stored =
            rf_stage_finish(&attempt->rest, attempt->tracker, err) && upload(attempt, err);
        attempt->status = stored ? RF_TASK_SUCCEEDED : setback(err);
    }
    if (attempt->saver && attempt->status == RF_TASK_RELEASED)
        rf_checkpoint_saver_flush(attempt->saver);
    remove_file(attempt->input);
    if (attempt->task->stage == RF_STAGE_DENOISE && attempt->status == RF_TASK_SUCCEEDED)
        rf_workshop_keep_latent(attempt->shop, attempt->task->output, attempt->output);
    else
        remove_file(attempt->output);
}

void rf_attempt_close(rf_open_attempt *attempt) {
    rf_checkpoint_saver_close(attempt->saver);
}
