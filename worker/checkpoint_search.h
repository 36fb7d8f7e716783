/* Finds the state from which a denoise goes on. */
#ifndef RF_WORKER_CHECKPOINT_SEARCH_H
#define RF_WORKER_CHECKPOINT_SEARCH_H

#include "base/buffer.h"
#include "engine/family.h"
#include "io/store.h"
#include "worker/tracker.h"

typedef struct {
    const rf_task *task;
    rf_tracker *tracker;
    rf_store *store;
    const rf_family *family;
    const rf_video_spec *spec;
} rf_checkpoint_search;

/* Fetches the newest of the task's checkpoints that is sound, and tells the tracker its step. With
 * none, the blob's size is 0. Warns of each that is missing, damaged or unreadable, but waits for a
 * store that is away as long as the task is wanted. The caller frees the blob's data, even on
 * failure. */
bool rf_checkpoint_find(const rf_checkpoint_search *search, rf_buffer *blob, rf_error *err);

#endif
