/* One attempt at a task: fetch from the store, run the stage, upload. */
#ifndef RF_WORKER_ATTEMPT_H
#define RF_WORKER_ATTEMPT_H

#include "engine/gpu/device.h"
#include "io/store.h"
#include "worker/tracker.h"
#include "worker/workspace.h"

/* What a worker has for its attempts. */
typedef struct {
    rf_device *device;
    rf_store *store;
    const char *cache_dir;
    rf_workspace workspace;
    rf_tracker tracker;
} rf_workshop;

/* Fills `err` unless the task succeeded. */
rf_task_status rf_attempt_run(rf_workshop *shop, const rf_task *task, rf_error *err);

#endif
