/* Where a task stands. The thread that renders writes it, and another reports it: rendering never
 * waits for a network or a terminal. */
#ifndef RF_WORKER_TRACKER_H
#define RF_WORKER_TRACKER_H

#include "proto/task.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    rf_task_report report; /* with no id between tasks */
    double began;
    bool revoked;
} rf_tracker;

#define RF_IDLE_TRACKER ((rf_tracker){.lock = PTHREAD_MUTEX_INITIALIZER})

/* A task's first report. */
rf_task_report rf_tracker_claim(const rf_task *task);
void rf_tracker_begin(rf_tracker *tracker, const rf_task_report *claim);
/* Both are false once the task should stop: its lease is gone, or the process is stopping. */
bool rf_tracker_update(rf_tracker *tracker, rf_task_phase phase, double done, int64_t total);
bool rf_tracker_is_wanted(rf_tracker *tracker);
void rf_tracker_note_usage(rf_tracker *tracker, rf_precision precision, uint64_t peak_bytes,
                           double device_seconds);
/* From here on another task may use the device. */
void rf_tracker_leave_device(rf_tracker *tracker);
void rf_tracker_end(rf_tracker *tracker, rf_task_status status, const char *error);
void rf_tracker_clear(rf_tracker *tracker);

/* The next report to send. False between tasks. */
bool rf_tracker_beat(rf_tracker *tracker, rf_task_report *report);
/* Asks the task to stop, if it is still the one under this lease. */
void rf_tracker_revoke(rf_tracker *tracker, const char *lease);

#endif
