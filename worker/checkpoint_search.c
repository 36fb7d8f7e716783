#include "worker/checkpoint_search.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/waiting.h"

/* Several latents, of which each is under 4 GiB. */
#define MAX_BLOB_SIZE (32 * RF_GIB)

enum { MAX_OWN_FAILURES = 3 };

static bool track(void *tracker, uint64_t done, uint64_t total) {
    return rf_tracker_update(tracker, RF_DOING_FETCH, (double)done, (int64_t)total);
}

static bool append(void *blob, const void *data, size_t size, rf_error *err) {
    return rf_buffer_append(blob, data, size, err);
}

static bool store_answers(const rf_checkpoint_search *s) {
    rf_store_status status;
    return rf_store_stat(s->store, s->task->output, &status, &(rf_error){0});
}

/* A store that is away is waited for, since hours of work may lie in it. But one whose disk has
 * decayed fails in the same way for that object alone, and for ever. */
static bool download(const rf_checkpoint_search *s, const rf_checkpoint_ref *checkpoint,
                     rf_buffer *blob, rf_error *err) {
    char key[RF_KEY_SIZE];
    rf_checkpoint_key(s->task->id, checkpoint, key);
    rf_transfer progress = {track, s->tracker};
    int own_failures = 0;
    for (int failures = 1; rf_transfer_report(progress, 0, 0, err); failures++) {
        blob->size = 0;
        if (rf_store_get_range(s->store, key, (rf_byte_range){0, MAX_BLOB_SIZE},
                               (rf_byte_sink){append, blob}, progress, err))
            return true;
        if (err->kind != RF_TRANSIENT)
            break;
        own_failures = store_answers(s) ? own_failures + 1 : 0;
        if (own_failures == MAX_OWN_FAILURES) {
            err->kind = RF_INVALID;
            break;
        }
        rf_log(RF_LOG_WARNING, "%s; trying again", err->message);
        if (!rf_wait_to_retry(failures, progress, 0, 0, err))
            break;
    }
    return false;
}

bool rf_checkpoint_find(const rf_checkpoint_search *search, rf_buffer *blob, rf_error *err) {
    const rf_task *task = search->task;
    *blob = (rf_buffer){.limit = MAX_BLOB_SIZE};
    for (size_t i = 0; i < task->checkpoint_count; i++) {
        int step;
        if (download(search, &task->checkpoints[i], blob, err) &&
            search->family->check_checkpoint(blob->data, blob->size, search->spec, &step, err)) {
            rf_log(RF_LOG_INFO, "job %s: resuming from step %d", task->id, step);
            rf_tracker_note_resumption(search->tracker, step);
            return true;
        }
        if (err->kind != RF_INVALID)
            return false;
        rf_log(RF_LOG_WARNING, "job %s: passed over the checkpoint of step %d: %s", task->id,
               task->checkpoints[i].step, err->message);
    }
    blob->size = 0;
    return true;
}
