#include "worker/service.h"

#include "base/entropy.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "io/live.h"
#include "worker/attempt.h"
#include "worker/measure.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { POLL_MS = 100, PAUSE_MS = 1000 };

/* The place of one task, from its claim to its last report. */
typedef struct {
    rf_live *live;
    rf_tracker *tracker;
    rf_task task;
    rf_open_attempt attempt;
    bool has_thread;
    pthread_t thread;
    atomic_bool thread_is_done;
    rf_error trouble; /* why the worker cannot go on; kind 0 if it can */
} lane;

typedef struct {
    const rf_farm *farm;
    rf_http *http;
    rf_worker_report introduction;
    rf_workshop shop;
    rf_tracker trackers[RF_TASKS_PER_WORKER];
    lane lanes[RF_TASKS_PER_WORKER];
    lane *front, *back; /* of the task on the device, and of the one that has left it */
    rf_kafka_reader *tasks;
} worker;

/* Whether to repeat the call that failed. A stop request turns its error into RF_STOPPED. */
static bool wait_to_retry(rf_error *err) {
    if (err->kind != RF_TRANSIENT)
        return false;
    rf_log(RF_LOG_WARNING, "%s; trying again", err->message);
    return rf_stop_sleep(PAUSE_MS) || rf_fail(err, RF_STOPPED, "the worker is stopping");
}

static bool send_report(lane *l, const rf_task_report *report, bool *accepted, rf_error *err) {
    while (!rf_live_report_task(l->live, report, accepted, err))
        if (!wait_to_retry(err))
            return false;
    return true;
}

static void log_release(const lane *l, const rf_task_report *report) {
    const char *id = l->task.id, *stage = rf_stage_name(l->task.stage);
    if (rf_tracker_is_revoked(l->tracker) && !rf_stop_requested())
        rf_log(RF_LOG_INFO, "job %s: %s is dropped, as its lease is gone", id, stage);
    else if (report->checkpoint_step > 0)
        rf_log(RF_LOG_INFO, "job %s: %s is handed back, with a checkpoint of step %d", id, stage,
               report->checkpoint_step);
    else
        rf_log(RF_LOG_INFO, "job %s: %s is handed back", id, stage);
}

static void log_outcome(const lane *l, const rf_task_report *report) {
    const char *id = l->task.id, *stage = rf_stage_name(l->task.stage);
    if (report->status == RF_TASK_SUCCEEDED)
        rf_log(RF_LOG_INFO, "job %s: %s took %s and %s", id, stage,
               rf_duration(report->seconds).text, rf_bytes(report->peak_bytes).text);
    else if (report->status == RF_TASK_RELEASED)
        log_release(l, report);
    else
        rf_log(RF_LOG_ERROR, "job %s: %s failed: %s", id, stage, report->error);
}

/* The heartbeat brings the news, after what the worker holds now. The lane says it once more, and
 * insists if Redis is away. */
static bool report_end(lane *l, rf_error *err) {
    const rf_open_attempt *attempt = &l->attempt;
    bool failed = attempt->status != RF_TASK_SUCCEEDED, accepted;
    rf_tracker_end(l->tracker, attempt->status, failed ? attempt->failure.message : "");
    rf_task_report report;
    rf_tracker_beat(l->tracker, &report);
    log_outcome(l, &report);
    rf_heartbeat_flush(attempt->shop->heartbeat);
    rf_tracker_beat(l->tracker, &report);
    if (!send_report(l, &report, &accepted, err))
        return false;
    if (accepted)
        rf_tracker_confirm(l->tracker, &report);
    return true;
}

static bool conclude(lane *l, rf_error *err) {
    rf_open_attempt *attempt = &l->attempt;
    rf_attempt_finish(attempt);
    bool ok = report_end(l, err);
    rf_attempt_close(attempt);
    rf_tracker_clear(l->tracker);
    if (attempt->status != RF_TASK_SUCCEEDED && attempt->failure.kind == RF_FATAL)
        return rf_fail(err, RF_FATAL, "this worker cannot go on: %s", attempt->failure.message);
    return ok;
}

static void *conclude_aside(void *context) {
    lane *l = context;
    if (conclude(l, &l->trouble))
        l->trouble.kind = 0;
    l->thread_is_done = true;
    return NULL;
}

static bool wait_for_lane(lane *l, rf_error *err) {
    if (!l->has_thread)
        return true;
    pthread_join(l->thread, NULL);
    l->has_thread = false;
    l->thread_is_done = false;
    if (l->trouble.kind)
        *err = l->trouble;
    return !l->trouble.kind;
}

/* Frees the device for the next task. With no thread to be had, that task merely waits. */
static bool step_back(worker *w, rf_error *err) {
    lane *l = w->front;
    bool ok = wait_for_lane(w->back, err);
    w->front = w->back;
    w->back = l;
    l->has_thread = pthread_create(&l->thread, NULL, conclude_aside, l) == 0;
    if (!l->has_thread)
        return conclude(l, err) && ok;
    if (ok) {
        rf_tracker_leave_device(l->tracker);
        rf_heartbeat_hurry(w->shop.heartbeat);
    }
    return ok;
}

static bool run_task(worker *w, rf_error *err) {
    lane *l = w->front;
    const rf_task *task = &l->task;
    rf_task_report claim = rf_tracker_claim(task);
    bool accepted;
    if (!send_report(l, &claim, &accepted, err))
        return false;
    if (!accepted)
        return true; /* it came twice, or too late */

    rf_tracker_begin(l->tracker, &claim);
    l->attempt = (rf_open_attempt){&w->shop, task, .tracker = l->tracker};
    if (rf_heartbeat_is_draining(w->shop.heartbeat)) {
        l->attempt.status = RF_TASK_RELEASED;
        rf_fail(&l->attempt.failure, RF_STOPPED, "the worker is draining");
        return conclude(l, err);
    }
    rf_log(RF_LOG_INFO, "job %s: %s begins under lease %s", task->id, rf_stage_name(task->stage),
           task->lease);
    rf_attempt_render(&l->attempt);
    /* A latent is stored first, or the next denoise would overtake its decode. */
    bool steps_back = l->attempt.status == RF_TASK_RUNNING && task->stage == RF_STAGE_DECODE;
    return steps_back ? step_back(w, err) : conclude(l, err);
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
    rf_settings_free(&w->front->task.settings);
    w->front->task = task;
    return strcmp(task.worker, w->introduction.id) != 0 || run_task(w, err);
}

static bool open_tasks(worker *w, rf_error *err) {
    rf_kafka_writer *topic_maker = rf_farm_open_writer(w->farm, err);
    if (!topic_maker)
        return false;
    rf_kafka_writer_close(topic_maker);
    w->tasks =
        rf_farm_open_reader(w->farm, RF_TOPIC_TASKS, rf_farm_task_partition(w->introduction.id),
                            RF_KAFKA_FROM_NOW, err);
    return w->tasks != NULL;
}

/* The reader comes first, so that no task can be sent before it listens. */
static bool join_farm(worker *w, rf_error *err) {
    rf_workshop *shop = &w->shop;
    rf_heartbeat_config config = {w->farm, shop->cache.folder, w->trackers, shop->prefetcher,
                                  w->http};
    do {
        if (w->tasks || open_tasks(w, err))
            shop->heartbeat = rf_heartbeat_start(&config, &w->introduction, err);
        if (shop->heartbeat) {
            rf_log(RF_LOG_INFO, "worker %s is ready", w->introduction.id);
            return true;
        }
        rf_http_set_health(w->http, err->message);
    } while (wait_to_retry(err));
    return false;
}

/* A new id with every start: two workers of one name, or one and its ghost, are never confused. */
static bool introduce(worker *w, const rf_worker_config *config, rf_error *err) {
    uint64_t bits;
    if (!rf_name_check("the worker's name", config->name, RF_LABEL_SIZE, err) ||
        !rf_name_check("the worker's pool", config->pool, RF_LABEL_SIZE, err) ||
        !rf_entropy(&bits, err))
        return false;
    char id[RF_WORKER_ID_SIZE];
    snprintf(id, sizeof id, "%s-%08x", config->name, (unsigned)bits);
    w->introduction = rf_stage_introduce(w->shop.rig.device, id);
    RF_TEXT_SET(w->introduction.pool, config->pool);
    return true;
}

static bool set_up(worker *w, const rf_worker_config *config, rf_error *err) {
    if (!introduce(w, config, err))
        return false;
    for (size_t i = 0; i < RF_TASKS_PER_WORKER; i++) {
        w->trackers[i] = RF_IDLE_TRACKER;
        w->lanes[i].tracker = &w->trackers[i];
        w->lanes[i].live = rf_live_open(w->farm, err);
        if (!w->lanes[i].live)
            return false;
    }
    return rf_workshop_open(&w->shop, w->farm->store, w->introduction.id, err) &&
           rf_worker_measure(w->shop.rig.device, &w->introduction, err);
}

bool rf_worker_serve(const rf_worker_config *config, rf_device *device, rf_http *http,
                     rf_error *err) {
    worker w = {.farm = &config->farm,
                .http = http,
                .shop = {.rig.device = device,
                         .cache = {config->cache_dir, config->cache_bytes},
                         .checkpoint_seconds = config->checkpoint_seconds},
                .front = &w.lanes[0],
                .back = &w.lanes[1]};
    bool ok = set_up(&w, config, err) && join_farm(&w, err);
    while (ok && !rf_stop_requested())
        ok = w.back->thread_is_done ? wait_for_lane(w.back, err) : take_task(&w, err);
    rf_error later;
    ok = wait_for_lane(w.back, ok ? err : &later) && ok;
    rf_heartbeat_stop(w.shop.heartbeat);
    rf_kafka_reader_close(w.tasks);
    for (size_t i = 0; i < RF_TASKS_PER_WORKER; i++) {
        rf_settings_free(&w.lanes[i].task.settings);
        rf_live_close(w.lanes[i].live);
    }
    rf_workshop_close(&w.shop);
    return ok || err->kind == RF_STOPPED;
}
