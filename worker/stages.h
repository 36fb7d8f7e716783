/* The two stages, from local files to local files. Workers and the embedded renderer share them. */
#ifndef RF_WORKER_STAGES_H
#define RF_WORKER_STAGES_H

#include "engine/family.h"
#include "worker/tracker.h"

typedef struct {
    const char *family;
    rf_model_paths model;
    const char *latent; /* denoise writes it, and decode reads it */
    const char *video;
    bool is_still;     /* then `video` is a PNG */
    const char *image; /* this and the LoRAs are the settings', and only denoise reads them */
    const char *loras[RF_SETTINGS_MAX_LORAS];
} rf_stage_files;

/* The output appears whole or not at all. Fails with RF_STOPPED when the tracker says so. */
bool rf_stage_run(rf_device *device, const rf_task *task, const rf_stage_files *files,
                  rf_tracker *tracker, rf_error *err);

/* How a worker with this device introduces itself. */
rf_worker_report rf_stage_introduce(const rf_device *device, const char *id);

#endif
