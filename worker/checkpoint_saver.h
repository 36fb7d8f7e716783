/* Decides when a denoise saves its state, and takes that to the store on a thread of its own, so
 * that rendering never waits. Every call is the rendering thread's. */
#ifndef RF_WORKER_CHECKPOINT_SAVER_H
#define RF_WORKER_CHECKPOINT_SAVER_H

#include "engine/family.h"
#include "io/store.h"
#include "worker/heartbeat.h"

typedef struct rf_checkpoint_saver rf_checkpoint_saver;

/* All is borrowed. */
typedef struct {
    const rf_task *task;
    rf_tracker *tracker; /* hears of each checkpoint once it is whole in the store */
    rf_heartbeat *heartbeat;
    rf_store *store;
    const char *folder; /* for the file that is being uploaded */
    double interval_seconds;
} rf_checkpoint_saver_config;

/* NULL sets err. */
rf_checkpoint_saver *rf_checkpoint_saver_open(const rf_checkpoint_saver_config *config,
                                              rf_error *err);
/* With nothing to resume from. The result borrows the saver. */
rf_checkpointing rf_checkpoint_saver_hooks(rf_checkpoint_saver *saver);
/* Waits until the newest state has been stored or has failed to be, or the tracker forbids it. */
void rf_checkpoint_saver_flush(rf_checkpoint_saver *saver);
/* Drops what is not stored yet. Call it after the task's last report, which may have made older
 * checkpoints needless, and before the tracker is cleared. Accepts NULL. */
void rf_checkpoint_saver_close(rf_checkpoint_saver *saver);

#endif
