#include "worker/tracker.h"

#include "base/clock.h"
#include "base/stop.h"
#include "base/text.h"

#include <string.h>

rf_task_report rf_tracker_claim(const rf_task *task) {
    rf_task_report claim = {.beat = 1};
    RF_TEXT_SET(claim.id, task->id);
    RF_TEXT_SET(claim.lease, task->lease);
    return claim;
}

void rf_tracker_begin(rf_tracker *tracker, const rf_task_report *claim) {
    pthread_mutex_lock(&tracker->lock);
    tracker->report = *claim;
    tracker->began = rf_clock_seconds();
    tracker->revoked = false;
    pthread_mutex_unlock(&tracker->lock);
}

bool rf_tracker_update(rf_tracker *tracker, rf_task_phase phase, double done, int64_t total) {
    pthread_mutex_lock(&tracker->lock);
    tracker->report.phase = phase;
    tracker->report.done = done;
    tracker->report.total = total;
    bool revoked = tracker->revoked;
    pthread_mutex_unlock(&tracker->lock);
    return !revoked && !rf_stop_requested();
}

void rf_tracker_end(rf_tracker *tracker, rf_task_status status, const char *error,
                    uint64_t peak_bytes) {
    pthread_mutex_lock(&tracker->lock);
    tracker->report.status = status;
    RF_TEXT_SET(tracker->report.error, error);
    tracker->report.peak_bytes = (int64_t)peak_bytes;
    tracker->report.seconds = (double)(int64_t)((rf_clock_seconds() - tracker->began) * 1e3) / 1e3;
    pthread_mutex_unlock(&tracker->lock);
}

void rf_tracker_clear(rf_tracker *tracker) {
    rf_tracker_begin(tracker, &(rf_task_report){0});
}

bool rf_tracker_beat(rf_tracker *tracker, rf_task_report *report) {
    pthread_mutex_lock(&tracker->lock);
    tracker->report.beat++;
    *report = tracker->report;
    pthread_mutex_unlock(&tracker->lock);
    return *report->id;
}

void rf_tracker_revoke(rf_tracker *tracker, const char *lease) {
    pthread_mutex_lock(&tracker->lock);
    tracker->revoked |= strcmp(tracker->report.lease, lease) == 0;
    pthread_mutex_unlock(&tracker->lock);
}
