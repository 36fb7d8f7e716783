#include "cli/embedded.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/stop.h"
#include "cli/meter.h"
#include "scheduler/core.h"
#include "scheduler/roster.h"

#include <stdio.h>
#include <string.h>

enum { ROUND_MS = 20 };

/* A device and its thread, which lives for one task. */
typedef struct {
    rf_device *device;
    rf_worker_report worker;
    rf_tracker tracker;
    bool busy;
    pthread_t thread;
    rf_task task;
    rf_stage_files files;
    rf_error failure;
} seat;

typedef struct {
    const rf_embedded *farm;
    rf_core *core;
    size_t unfinished;
    rf_meter meter;
    seat seats[RF_MAX_DEVICES];
    rf_gauge gauges[RF_MAX_DEVICES];
} driver;

static rf_worker_report introduce(const rf_device *device) {
    char id[RF_WORKER_ID_SIZE];
    snprintf(id, sizeof id, "device-%d", rf_device_describe(device)->index);
    return rf_stage_introduce(device, id);
}

bool rf_embedded_check_fit(const rf_embedded *farm, const rf_job *job, rf_error *err) {
    rf_roster_worker workers[RF_MAX_DEVICES];
    for (size_t i = 0; i < farm->device_count; i++)
        workers[i] = (rf_roster_worker){.report = introduce(farm->devices[i])};
    rf_roster roster = {.workers = workers, .count = farm->device_count};
    return rf_roster_check_fit(&roster, &job->stages[RF_STAGE_DENOISE], err) &&
           rf_roster_check_fit(&roster, &job->stages[RF_STAGE_DECODE], err);
}

static void *run_task(void *context) {
    seat *s = context;
    bool ok = rf_stage_run(s->device, &s->task, &s->files, &s->tracker, &s->failure);
    rf_task_status setback = s->failure.kind == RF_STOPPED ? RF_TASK_RELEASED : RF_TASK_FAILED;
    rf_tracker_end(&s->tracker, ok ? RF_TASK_SUCCEEDED : setback, ok ? "" : s->failure.message,
                   rf_device_take_peak(s->device));
    return NULL;
}

static bool start_task(driver *d, const rf_job *job, rf_error *err) {
    seat *s = d->seats;
    while (strcmp(s->worker.id, job->stages[job->stage].worker) != 0)
        s++;
    s->task = rf_task_of(job);
    s->files = d->farm->files(d->farm->context, job);
    rf_task_report claim = rf_tracker_claim(&s->task);
    rf_tracker_begin(&s->tracker, &claim);
    s->busy = pthread_create(&s->thread, NULL, run_task, s) == 0;
    return s->busy || rf_fail(err, RF_FATAL, "cannot start a thread for %s", s->worker.id);
}

static bool act(void *context, const rf_core_action *action, rf_error *err) {
    driver *d = context;
    if (action->kind == RF_DO_ASSIGN)
        return start_task(d, action->job, err);
    if (action->kind != RF_DO_PUBLISH)
        return true; /* nothing is recorded but results */
    d->unfinished--;
    rf_meter_erase(&d->meter);
    return d->farm->finish(d->farm->context, action->job, err);
}

static void join(seat *s) {
    if (s->busy)
        pthread_join(s->thread, NULL);
    s->busy = false;
    rf_tracker_clear(&s->tracker);
}

static bool hear_seat(driver *d, size_t index, int64_t now_ms, rf_error *err) {
    seat *s = &d->seats[index];
    s->worker.beat++;
    if (!rf_core_step(d->core, (rf_core_event){RF_ON_WORKER, .worker = &s->worker}, now_ms, err))
        return false;
    rf_task_report report;
    bool has_task = rf_tracker_beat(&s->tracker, &report);
    rf_gauge_set(&d->gauges[index], &report);
    if (!has_task)
        return true;
    if (report.status != RF_TASK_RUNNING) {
        join(s);
        d->gauges[index] = (rf_gauge){0};
    }
    if (report.status == RF_TASK_FAILED && s->failure.kind == RF_FATAL)
        return rf_fail(err, RF_FATAL, "%s: %s", s->worker.id, s->failure.message);
    return rf_core_step(d->core, (rf_core_event){RF_ON_TASK, .task = &report}, now_ms, err);
}

/* A round has one time, and every seat is heard in it, so no lease can expire. */
static bool run_round(driver *d, rf_error *err) {
    int64_t now_ms = rf_clock_unix_ms();
    for (size_t i = 0; i < d->farm->device_count; i++)
        if (!hear_seat(d, i, now_ms, err))
            return false;
    if (d->unfinished == 0)
        return true;
    if (!rf_core_step(d->core, (rf_core_event){.kind = RF_ON_TICK}, now_ms, err))
        return false;
    rf_meter_draw(&d->meter, d->gauges, d->farm->device_count);
    return rf_stop_sleep(ROUND_MS) || rf_fail(err, RF_STOPPED, "interrupted");
}

static bool admit_all(driver *d, rf_job *jobs, size_t count, rf_error *err) {
    for (size_t i = 0; i < count; i++) {
        if (!*jobs[i].labels.id)
            continue;
        d->unfinished++;
        jobs[i].order = (int64_t)i;
        rf_core_event event = {RF_ON_ADMIT, .job = &jobs[i]};
        if (!rf_core_step(d->core, event, rf_clock_unix_ms(), err))
            return false;
    }
    return true;
}

bool rf_embedded_run(const rf_embedded *farm, rf_job *jobs, size_t count, rf_error *err) {
    driver *d = rf_calloc(1, sizeof *d, err);
    if (!d)
        return false;
    d->farm = farm;
    for (size_t i = 0; i < farm->device_count; i++)
        d->seats[i] = (seat){.device = farm->devices[i],
                             .worker = introduce(farm->devices[i]),
                             .tracker = RF_IDLE_TRACKER};
    /* One attempt each: whoever watches can mend the cause, and run the batch again. */
    rf_core_config config = {.lease_ms = 1, .max_attempts = 1, .act = act, .context = d};
    d->core = rf_core_open(&config, err);
    bool ok = d->core && admit_all(d, jobs, count, err);
    while (ok && d->unfinished > 0)
        ok = run_round(d, err);

    for (size_t i = 0; i < farm->device_count; i++)
        rf_tracker_revoke(&d->seats[i].tracker, d->seats[i].task.lease);
    for (size_t i = 0; i < farm->device_count; i++)
        join(&d->seats[i]);
    rf_meter_erase(&d->meter);
    rf_core_close(d->core);
    free(d);
    return ok;
}
