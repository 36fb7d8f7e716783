#include "worker/workshop.h"

#include "base/alloc.h"
#include "base/stop.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A guess at the next task gives way before weights that are on the device do. */
static bool let_go(void *context) {
    rf_workshop *shop = context;
    if (rf_prefetcher_give_way(shop->prefetcher))
        return true;
    bool had_resident = shop->rig.resident != NULL;
    rf_rig_clear(&shop->rig);
    return had_resident;
}

static bool goes_on(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)done, (void)total;
    return !rf_stop_requested();
}

bool rf_workshop_open(rf_workshop *shop, const char *store, const char *worker_id, rf_error *err) {
    shop->cache.let_go = let_go;
    shop->cache.context = shop;
    shop->store = rf_store_open(store, err);
    /* The disk may be too full even for the workspace. */
    if (!shop->store || !rf_model_cache_trim(&shop->cache, (rf_transfer){.report = goes_on}, err) ||
        !rf_workspace_open(&shop->workspace, shop->cache.folder, worker_id, err))
        return false;
    shop->prefetcher = rf_prefetcher_start(&shop->cache, shop->store, err);
    return shop->prefetcher != NULL;
}

void rf_workshop_close(rf_workshop *shop) {
    rf_prefetcher_stop(shop->prefetcher);
    rf_rig_clear(&shop->rig);
    for (rf_stage stage = 0; stage < RF_STAGES; stage++)
        free(shop->last_models[stage].folder);
    free(shop->last_latent.path);
    rf_workspace_close(&shop->workspace);
    rf_store_close(shop->store);
}

void rf_workshop_note_model(rf_workshop *shop, const rf_task *task, const char *folder) {
    free(shop->last_models[task->stage].folder);
    shop->last_models[task->stage].folder = strdup(folder);
    shop->last_models[task->stage].manifest = task->manifest;
}

void rf_workshop_report_residents(const rf_workshop *shop) {
    rf_sha256 residents[RF_STAGES] = {0};
    for (rf_stage stage = 0; stage < RF_STAGES; stage++) {
        const char *folder = shop->last_models[stage].folder;
        if (folder && rf_rig_holds(&shop->rig, &(rf_model_paths){.model = folder}, stage))
            residents[stage] = shop->last_models[stage].manifest;
    }
    rf_heartbeat_set_residents(shop->heartbeat, residents);
}

void rf_workshop_keep_latent(rf_workshop *shop, const char *key, char *path) {
    RF_TEXT_SET(shop->last_latent.key, key);
    shop->last_latent.path = path;
}

bool rf_workshop_take_latent(rf_workshop *shop, const char *key, const char *path) {
    char *kept = shop->last_latent.path;
    shop->last_latent.path = NULL;
    bool taken = kept && strcmp(shop->last_latent.key, key) == 0 && rename(kept, path) == 0;
    if (kept && !taken)
        unlink(kept);
    free(kept);
    return taken;
}
