/* Where a task stands. The thread that renders writes it, and another reports it: rendering never
 * waits for a network or a terminal. */
#ifndef RF_WORKER_TRACKER_H
#define RF_WORKER_TRACKER_H

#include "proto/task.h"

#include <pthread.h>

/* Counted from the request to stop: how long a task that keeps checkpoints has to end its step, and
 * to get its work into the store. It is then handed back within 20 s. */
enum { RF_STEP_GRACE_SECONDS = 10, RF_STORE_GRACE_SECONDS = 17 };

typedef struct {
    pthread_mutex_t lock;
    struct {
        rf_task_report report; /* with no id between tasks */
        double timed_at;       /* the report's times count up to here */
        double stop_seen_at;   /* 0 until the process is stopping */
        int confirmed_step;
        bool revoked, keeps_checkpoints, told_to_yield;
    } task;
} rf_tracker;

#define RF_IDLE_TRACKER ((rf_tracker){.lock = PTHREAD_MUTEX_INITIALIZER})

/* A task's first report. */
rf_task_report rf_tracker_claim(const rf_task *task);
void rf_tracker_begin(rf_tracker *tracker, const rf_task_report *claim);
/* Both are false once the task should stop: its lease is gone, or the process is stopping. */
bool rf_tracker_update(rf_tracker *tracker, rf_task_phase phase, double done, int64_t total);
bool rf_tracker_is_wanted(rf_tracker *tracker);
bool rf_tracker_is_revoked(rf_tracker *tracker);
void rf_tracker_note_usage(rf_tracker *tracker, rf_precision precision, uint64_t peak_bytes,
                           double device_seconds);
/* From here on another task may use the device. */
void rf_tracker_leave_device(rf_tracker *tracker);
void rf_tracker_end(rf_tracker *tracker, rf_task_status status, const char *error);
void rf_tracker_clear(rf_tracker *tracker);

/* From here on the task heeds an order to yield, as it does a stop: until it samples it is then no
 * longer wanted, and afterwards it has its grace in which to save its work and leave by itself. */
void rf_tracker_keep_checkpoints(rf_tracker *tracker);
bool rf_tracker_must_leave(rf_tracker *tracker);
/* False once its lease is gone, or the grace for the store has run out. */
bool rf_tracker_may_store(rf_tracker *tracker);
void rf_tracker_note_resumption(rf_tracker *tracker, int step);
void rf_tracker_note_checkpoint(rf_tracker *tracker, int step);
/* Of the newest checkpoint in a report that was accepted, or 0. */
int rf_tracker_confirmed_step(rf_tracker *tracker);

/* The next report to send. False between tasks. */
bool rf_tracker_beat(rf_tracker *tracker, rf_task_report *report);
/* These three do nothing unless the task is still the one under that lease. */
void rf_tracker_confirm(rf_tracker *tracker, const rf_task_report *accepted);
void rf_tracker_revoke(rf_tracker *tracker, const char *lease);
void rf_tracker_yield(rf_tracker *tracker, const char *lease);

#endif
