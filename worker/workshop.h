/* What a worker has for its attempts, and what it keeps from one for the next. All calls are the
 * rendering thread's. */
#ifndef RF_WORKER_WORKSHOP_H
#define RF_WORKER_WORKSHOP_H

#include "worker/heartbeat.h"
#include "worker/stages.h"
#include "worker/workspace.h"

/* Starts zeroed, but for the rig's device, the cache's folder and size, and the interval. */
typedef struct {
    rf_rig rig;
    rf_model_cache cache;
    double checkpoint_seconds;
    rf_store *store;
    rf_workspace workspace;
    rf_prefetcher *prefetcher;
    rf_heartbeat *heartbeat; /* borrowed, from before the first attempt */
    struct {
        rf_sha256 manifest;
        char *folder; /* in the cache; NULL until the stage has run */
    } last_models[RF_STAGES];
    struct {
        char key[RF_KEY_SIZE];
        char *path; /* NULL if there is none */
    } last_latent;
} rf_workshop;

/* Close the workshop even on failure. */
bool rf_workshop_open(rf_workshop *shop, const char *store, const char *worker_id, rf_error *err);
void rf_workshop_close(rf_workshop *shop);

/* Follows a stage, whether it failed or not. */
void rf_workshop_note_model(rf_workshop *shop, const rf_task *task, const char *folder);
/* Tells the heartbeat which of the noted models are on the device now. */
void rf_workshop_report_residents(const rf_workshop *shop);

/* Takes the file, and `path` itself, of a latent that is in the store under this key: the next task
 * is often its decode. */
void rf_workshop_keep_latent(rf_workshop *shop, const char *key, char *path);
/* Moves it to `path` if it has this key, and says so. Either way it is kept no longer. */
bool rf_workshop_take_latent(rf_workshop *shop, const char *key, const char *path);

#endif
