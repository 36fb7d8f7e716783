#include "worker/service.h"

#include "base/entropy.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "io/live.h"
#include "worker/attempt.h"
#include "worker/heartbeat.h"
#include "worker/stages.h"

#include <stdio.h>
#include <string.h>

enum { POLL_MS = 100, PAUSE_MS = 1000 };

typedef struct {
    const rf_farm *farm;
    rf_http *http;
    char id[RF_WORKER_ID_SIZE];
    rf_workshop shop;
    rf_live *live;
    rf_kafka_reader *tasks;
    rf_heartbeat *heartbeat;
} worker;

/* Whether to repeat the call that failed. A stop request turns its error into RF_STOPPED. */
static bool wait_to_retry(rf_error *err) {
    if (err->kind != RF_TRANSIENT)
        return false;
    rf_log(RF_LOG_WARNING, "%s; trying again", err->message);
    return rf_stop_sleep(PAUSE_MS) || rf_fail(err, RF_STOPPED, "the worker is stopping");
}

static bool send_report(worker *w, const rf_task_report *report, bool *accepted, rf_error *err) {
    while (!rf_live_report_task(w->live, report, accepted, err))
        if (!wait_to_retry(err))
            return false;
    return true;
}

static void log_outcome(const rf_task *task, const rf_task_report *report) {
    const char *stage = rf_stage_name(task->stage);
    if (report->status == RF_TASK_SUCCEEDED)
        rf_log(RF_LOG_INFO, "job %s: %s took %s and %s", task->id, stage,
               rf_duration(report->seconds).text, rf_bytes(report->peak_bytes).text);
    else if (report->status == RF_TASK_RELEASED)
        rf_log(RF_LOG_INFO, "job %s: %s %s", task->id, stage,
               rf_stop_requested() ? "is handed back" : "is dropped, as its lease is gone");
    else
        rf_log(RF_LOG_ERROR, "job %s: %s failed: %s", task->id, stage, report->error);
}

static bool run_task(worker *w, const rf_task *task, rf_error *err) {
    rf_task_report report = rf_tracker_claim(task);
    bool accepted;
    if (!send_report(w, &report, &accepted, err))
        return false;
    if (!accepted)
        return true; /* it came twice, or too late */

    rf_log(RF_LOG_INFO, "job %s: %s begins under lease %s", task->id, rf_stage_name(task->stage),
           task->lease);
    rf_tracker *tracker = &w->shop.tracker;
    rf_tracker_begin(tracker, &report);
    rf_error failure = {0};
    rf_task_status status = rf_attempt_run(&w->shop, task, &failure);
    bool failed = status != RF_TASK_SUCCEEDED;
    rf_tracker_end(tracker, status, failed ? failure.message : "",
                   rf_device_take_peak(w->shop.device));
    rf_tracker_beat(tracker, &report);
    log_outcome(task, &report);
    bool ok = send_report(w, &report, &accepted, err);
    rf_tracker_clear(tracker);
    if (failed && failure.kind == RF_FATAL)
        return rf_fail(err, RF_FATAL, "this worker cannot go on: %s", failure.message);
    return ok;
}

/* Others share the partition. */
static bool take_task(worker *w, rf_error *err) {
    rf_kafka_message message;
    if (!rf_kafka_read(w->tasks, POLL_MS, &message, err))
        return wait_to_retry(err);
    if (!message.value)
        return true;
    rf_task task = {0};
    if (!rf_record_decode(&rf_task_format, message.value, message.size, &task, err)) {
        rf_log(RF_LOG_WARNING, "passed over an %s", err->message);
        return true;
    }
    bool ok = strcmp(task.worker, w->id) != 0 || run_task(w, &task, err);
    rf_settings_free(&task.settings);
    return ok;
}

static bool open_tasks(worker *w, rf_error *err) {
    rf_kafka_writer *topic_maker = rf_farm_open_writer(w->farm, err);
    if (!topic_maker)
        return false;
    rf_kafka_writer_close(topic_maker);
    w->tasks = rf_farm_open_reader(w->farm, RF_TOPIC_TASKS, rf_farm_task_partition(w->id),
                                   RF_KAFKA_FROM_NOW, err);
    return w->tasks != NULL;
}

/* The reader comes first, so that no task can be sent before it listens. */
static bool join_farm(worker *w, rf_error *err) {
    rf_worker_report report = rf_stage_introduce(w->shop.device, w->id);
    do {
        if (w->tasks || open_tasks(w, err))
            w->heartbeat = rf_heartbeat_start(w->farm, &report, &w->shop.tracker, w->http, err);
        if (w->heartbeat) {
            rf_log(RF_LOG_INFO, "worker %s is ready", w->id);
            return true;
        }
        rf_http_set_health(w->http, err->message);
    } while (wait_to_retry(err));
    return false;
}

/* A new id with every start: two workers of one name, or one and its ghost, are never confused. */
static bool draw_id(worker *w, const char *name, rf_error *err) {
    uint64_t bits;
    if (!rf_name_check("the worker's name", name, RF_LABEL_SIZE, err) || !rf_entropy(&bits, err))
        return false;
    snprintf(w->id, sizeof w->id, "%s-%08x", name, (unsigned)bits);
    return true;
}

static bool set_up(worker *w, const rf_worker_config *config, rf_error *err) {
    if (!draw_id(w, config->name, err))
        return false;
    w->live = rf_live_open(w->farm, err);
    w->shop.store = w->live ? rf_store_open(w->farm->store, err) : NULL;
    return w->shop.store && rf_workspace_open(&w->shop.workspace, config->cache_dir, w->id, err);
}

bool rf_worker_serve(const rf_worker_config *config, rf_device *device, rf_http *http,
                     rf_error *err) {
    worker w = {
        .farm = &config->farm,
        .http = http,
        .shop = {.device = device, .cache_dir = config->cache_dir, .tracker = RF_IDLE_TRACKER}};
    bool ok = set_up(&w, config, err) && join_farm(&w, err);
    while (ok && !rf_stop_requested())
        ok = take_task(&w, err);
    rf_heartbeat_stop(w.heartbeat);
    rf_kafka_reader_close(w.tasks);
    rf_live_close(w.live);
    rf_workspace_close(&w.shop.workspace);
    rf_store_close(w.shop.store);
    return ok || err->kind == RF_STOPPED;
}
