/* The two stages, from local files to local files. Workers and the embedded renderer share them. */
#ifndef RF_WORKER_STAGES_H
#define RF_WORKER_STAGES_H

#include "engine/family.h"
#include "worker/frame_queue.h"
#include "worker/mp4.h"
#include "worker/tracker.h"

typedef struct {
    const char *family;
    rf_model_paths model;
    const char *latent; /* denoise writes it, and decode reads it */
    const char *video;
    bool is_still;     /* then `video` is a PNG */
    const char *image; /* this and the LoRAs are the settings', and only denoise reads them */
    const char *loras[RF_SETTINGS_MAX_LORAS];
    /* Fills in a denoise's `checkpointing`, once the rest of its spec is known. May be NULL. */
    bool (*arrange_checkpoints)(void *context, const rf_family *family, rf_video_spec *spec,
                                rf_error *err);
    void *context;
} rf_stage_files;

/* A device, and what the last task's family keeps there. Starts zeroed, but for the device. */
typedef struct {
    rf_device *device;
    rf_resident *resident;
} rf_rig;

/* Gives back all that is kept. Call it before the device is closed. */
void rf_rig_clear(rf_rig *rig);
/* Whether the weights of that model's stage are on the device. */
bool rf_rig_holds(const rf_rig *rig, const rf_model_paths *model, rf_stage stage);

/* What is left to do of a stage once the device has done its part. Zeroed, it is nothing. */
typedef struct {
    rf_mp4 *mp4;
    rf_frame_queue *frames;
} rf_stage_rest;

/* The output appears whole or not at all, at the latest when the rest is finished. A failure leaves
 * no rest. Both fail with RF_STOPPED when the tracker says so. */
bool rf_stage_run(rf_rig *rig, const rf_task *task, const rf_stage_files *files,
                  rf_tracker *tracker, rf_stage_rest *rest, rf_error *err);
/* Needs nothing of the rig, the task or the files, so any thread may call it. Zeroes the rest. */
bool rf_stage_finish(rf_stage_rest *rest, rf_tracker *tracker, rf_error *err);

/* How a worker with this device introduces itself. */
rf_worker_report rf_stage_introduce(const rf_device *device, const char *id);

#endif
