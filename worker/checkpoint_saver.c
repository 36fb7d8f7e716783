#include "worker/checkpoint_saver.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/condition.h"
#include "base/draft.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"

#include <stdatomic.h>
#include <string.h>

enum { LOOK_MS = 100 };

/* A stop may have to drop a step this long, so the state before each is kept at hand. */
static const double long_step_seconds = 0.8 * RF_STEP_GRACE_SECONDS;

typedef struct {
    void *data; /* NULL if there is none */
    size_t size;
    int step;
    bool is_due; /* or else it is stored only if the task is cut short */
} blob;

struct rf_checkpoint_saver {
    rf_checkpoint_saver_config config;
    pthread_t thread;
    atomic_bool closing;

    /* The rendering thread's. */
    double stepped_at, due_at;
    bool next_is_due;

    /* The uploading thread's: the steps that are in the store, oldest first. */
    int *stored;
    size_t stored_count, stored_capacity;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    blob waiting;
    bool uploading;
};

static rf_boundary_order ask(void *context, int steps_done) {
    (void)steps_done;
    rf_checkpoint_saver *s = context;
    double now = rf_clock_seconds();
    bool was_long = now - s->stepped_at >= long_step_seconds;
    s->stepped_at = now;
    s->next_is_due = now >= s->due_at;
    if (s->next_is_due)
        s->due_at = now + s->config.interval_seconds;
    if (rf_tracker_must_leave(s->config.tracker))
        return RF_SAVE_AND_STOP;
    return s->next_is_due || was_long ? RF_SAVE : RF_GO_ON;
}

static void save(void *context, int steps_done, void *data, size_t size) {
    rf_checkpoint_saver *s = context;
    pthread_mutex_lock(&s->lock);
    blob replaced = s->waiting;
    s->waiting = (blob){data, size, steps_done, s->next_is_due || replaced.is_due};
    pthread_cond_broadcast(&s->changed);
    pthread_mutex_unlock(&s->lock);
    free(replaced.data);
}

static void name_key(const rf_checkpoint_saver *s, int step, char key[RF_KEY_SIZE]) {
    rf_checkpoint_ref checkpoint = {.step = step};
    RF_TEXT_SET(checkpoint.lease, s->config.task->lease);
    rf_checkpoint_key(s->config.task->id, &checkpoint, key);
}

static bool is_wanted(void *context, uint64_t done, uint64_t total) {
    (void)done, (void)total;
    const rf_checkpoint_saver *s = context;
    return !s->closing && rf_tracker_may_store(s->config.tracker);
}

/* By way of a file, whose upload goes in parts and can be stopped. It stays a draft, so nobody
 * waits for the disk. */
static bool put(rf_checkpoint_saver *s, const blob *b, rf_error *err) {
    char key[RF_KEY_SIZE];
    name_key(s, b->step, key);
    rf_transfer progress = {is_wanted, s};
    char *path = rf_format(err, "%s/checkpoint", s->config.folder);
    rf_draft draft = {0};
    bool ok = path && rf_transfer_report(progress, 0, b->size, err) &&
              rf_draft_open(&draft, path, err) && rf_draft_append(&draft, b->data, b->size, err) &&
              rf_store_put_file(s->config.store, key, "application/octet-stream", draft.path,
                                progress, err);
    rf_draft_close(&draft);
    free(path);
    return ok;
}

static void upload(rf_checkpoint_saver *s, const blob *b) {
    rf_error err;
    if (rf_grow(&s->stored, &s->stored_capacity, s->stored_count + 1, sizeof *s->stored, &err) &&
        put(s, b, &err)) {
        s->stored[s->stored_count++] = b->step;
        rf_tracker_note_checkpoint(s->config.tracker, b->step);
        rf_heartbeat_hurry(s->config.heartbeat);
    } else if (err.kind != RF_STOPPED) {
        rf_log(RF_LOG_WARNING, "job %s: the checkpoint of step %d is lost: %s", s->config.task->id,
               b->step, err.message);
    }
}

/* Only checkpoints that Redis has heard of count as successors. So a worker that is cut off, or has
 * lost its lease, never removes one that the next attempt is told to resume from. */
static void remove_superseded(rf_checkpoint_saver *s) {
    int confirmed = rf_tracker_confirmed_step(s->config.tracker);
    while (s->stored_count > RF_MAX_CHECKPOINTS && s->stored[RF_MAX_CHECKPOINTS] <= confirmed) {
        char key[RF_KEY_SIZE];
        name_key(s, s->stored[0], key);
        rf_error err;
        if (!rf_store_delete(s->config.store, key, &err))
            rf_log(RF_LOG_WARNING, "job %s: an old checkpoint stays: %s", s->config.task->id,
                   err.message);
        memmove(s->stored, s->stored + 1, --s->stored_count * sizeof *s->stored);
    }
}

static bool has_work(const rf_checkpoint_saver *s) {
    return s->waiting.data && (s->waiting.is_due || rf_stop_requested());
}

/* Waits a moment for one. */
static bool take_blob(rf_checkpoint_saver *s, blob *b) {
    pthread_mutex_lock(&s->lock);
    if (!has_work(s) && !s->closing)
        rf_condition_wait(&s->changed, &s->lock, LOOK_MS);
    bool taken = s->uploading = has_work(s);
    if (taken) {
        *b = s->waiting;
        s->waiting = (blob){0};
    }
    pthread_mutex_unlock(&s->lock);
    return taken;
}

static void drop_blob(rf_checkpoint_saver *s, blob *b) {
    free(b->data);
    pthread_mutex_lock(&s->lock);
    s->uploading = false;
    pthread_cond_broadcast(&s->changed);
    pthread_mutex_unlock(&s->lock);
}

static void *keep_storing(void *context) {
    rf_checkpoint_saver *s = context;
    for (bool is_last = false; !is_last;) {
        is_last = s->closing;
        blob b;
        if (take_blob(s, &b)) {
            upload(s, &b);
            drop_blob(s, &b);
        }
        remove_superseded(s);
    }
    return NULL;
}

rf_checkpoint_saver *rf_checkpoint_saver_open(const rf_checkpoint_saver_config *config,
                                              rf_error *err) {
    rf_checkpoint_saver *s = rf_calloc(1, sizeof *s, err);
    if (!s)
        return NULL;
    double now = rf_clock_seconds();
    *s = (rf_checkpoint_saver){*config, .stepped_at = now, .due_at = now + config->interval_seconds,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&s->thread, NULL, keep_storing, s) == 0)
        return s;
    rf_fail(err, RF_TRANSIENT, "cannot start the thread that stores checkpoints");
    free(s);
    return NULL;
}

rf_checkpointing rf_checkpoint_saver_hooks(rf_checkpoint_saver *saver) {
    return (rf_checkpointing){.ask = ask, .save = save, .context = saver};
}

void rf_checkpoint_saver_flush(rf_checkpoint_saver *saver) {
    pthread_mutex_lock(&saver->lock);
    saver->waiting.is_due = true;
    pthread_cond_broadcast(&saver->changed);
    while ((saver->waiting.data || saver->uploading) && rf_tracker_may_store(saver->config.tracker))
        rf_condition_wait(&saver->changed, &saver->lock, LOOK_MS);
    pthread_mutex_unlock(&saver->lock);
}

void rf_checkpoint_saver_close(rf_checkpoint_saver *saver) {
    if (!saver)
        return;
    pthread_mutex_lock(&saver->lock);
    saver->closing = true;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    pthread_join(saver->thread, NULL);
    free(saver->waiting.data);
    free(saver->stored);
    free(saver);
}
