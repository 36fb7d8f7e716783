/* One attempt at a task: fetch from the store, run the stage, upload. */
#ifndef RF_WORKER_ATTEMPT_H
#define RF_WORKER_ATTEMPT_H

#include "io/store.h"
#include "worker/model_cache.h"
#include "worker/stages.h"
#include "worker/workspace.h"

/* What a worker has for its attempts. */
typedef struct {
    rf_rig rig;
    rf_store *store;
    rf_model_cache cache;
    rf_workspace workspace;
} rf_workshop;

/* Starts zeroed, but for the first three. */
typedef struct {
    rf_workshop *shop;
    const rf_task *task;
    rf_tracker *tracker;
    char *input, *output; /* files in the workspace: an image or a latent, a latent or a video */
    rf_stage_rest rest;
    rf_task_status status;
    rf_error failure; /* unless it runs or has succeeded */
} rf_attempt;

/* Fetches, and does the device's part. */
void rf_attempt_render(rf_attempt *attempt);
/* Follows it, whatever its status: ends the encoding, uploads, and cleans up. Of the workshop it
 * uses only the store, so it may run on another thread, beside the next attempt. */
void rf_attempt_finish(rf_attempt *attempt);

#endif
