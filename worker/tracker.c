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
    pthread_mutex_unlock(&tracker->lock);
    return rf_tracker_is_wanted(tracker);
}

bool rf_tracker_is_wanted(rf_tracker *tracker) {
    pthread_mutex_lock(&tracker->lock);
    bool revoked = tracker->revoked;
    pthread_mutex_unlock(&tracker->lock);
    return !revoked && !rf_stop_requested();
}

static double in_whole_ms(double seconds) {
    return (double)(int64_t)(seconds * 1e3) / 1e3;
}

void rf_tracker_note_usage(rf_tracker *tracker, rf_precision precision, uint64_t peak_bytes,
                           double device_seconds) {
    pthread_mutex_lock(&tracker->lock);
    tracker->report.precision = precision;
    tracker->report.peak_bytes = (int64_t)peak_bytes;
    tracker->report.device_seconds = in_whole_ms(device_seconds);
    pthread_mutex_unlock(&tracker->lock);
}

void rf_tracker_leave_device(rf_tracker *tracker) {
    pthread_mutex_lock(&tracker->lock);
    tracker->report.left_device = true;
    pthread_mutex_unlock(&tracker->lock);
}

void rf_tracker_end(rf_tracker *tracker, rf_task_status status, const char *error) {
    pthread_mutex_lock(&tracker->lock);
    tracker->report.status = status;
    RF_TEXT_SET(tracker->report.error, error);
    tracker->report.seconds = in_whole_ms(rf_clock_seconds() - tracker->began);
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
