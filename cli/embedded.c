#include "cli/embedded.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/stop.h"
#include "cli/meter.h"
#include "scheduler/core/core.h"
#include "scheduler/core/fit.h"

#include <stdio.h>
#include <string.h>

enum { ROUND_MS = 20 };

/* The place of one task, and the thread that lives for it. */
typedef struct {
    rf_rig *rig;
    rf_tracker tracker;
    bool busy;
    pthread_t thread;
    rf_task task;
    rf_stage_files files;
    rf_error failure;
} lane;

/* The core gives a seat a task only when no other is on its device. */
typedef struct {
    rf_rig rig;
    rf_worker_report worker;
    lane lanes[RF_TASKS_PER_WORKER];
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

/* This machine is in no pool, and has no shards to fetch. */
static void localise(rf_job *job) {
    job->labels.pool[0] = '\0';
    for (rf_stage stage = 0; stage < RF_STAGES; stage++)
        job->stages[stage].work.shard_bytes = 0;
}

bool rf_embedded_check_fit(const rf_embedded *farm, const rf_job *job, rf_error *err) {
    rf_job local = *job;
    localise(&local);
    for (rf_stage stage = 0; stage < RF_STAGES; stage++) {
        rf_kind kind = rf_kind_of(&local, stage);
        rf_shortfall shortfall = {0};
        for (size_t i = 0; i < farm->device_count; i++) {
            rf_worker_report worker = introduce(farm->devices[i]);
            rf_card card = rf_card_of(&worker);
            rf_shortfall_consider(&shortfall, &kind, &card);
        }
        if (!rf_shortfall_check(&shortfall, &local.labels, stage, err))
            return false;
    }
    return true;
}

static void *run_task(void *context) {
    lane *l = context;
    rf_stage_rest rest;
    bool ok = rf_stage_run(l->rig, &l->task, &l->files, &l->tracker, &rest, &l->failure);
    if (rest.mp4)
        rf_tracker_leave_device(&l->tracker);
    ok = ok && rf_stage_finish(&rest, &l->tracker, &l->failure);
    rf_task_status setback = l->failure.kind == RF_STOPPED ? RF_TASK_RELEASED : RF_TASK_FAILED;
    rf_tracker_end(&l->tracker, ok ? RF_TASK_SUCCEEDED : setback, ok ? "" : l->failure.message);
    return NULL;
}

static bool start_task(driver *d, const rf_job *job, rf_error *err) {
    seat *s = d->seats;
    while (strcmp(s->worker.id, job->stages[job->stage].worker) != 0)
        s++;
    lane *l = s->lanes;
    while (l->busy)
        l++;
    l->task = rf_task_of(job);
    l->files = d->farm->files(d->farm->context, job);
    rf_task_report claim = rf_tracker_claim(&l->task);
    rf_tracker_begin(&l->tracker, &claim);
    l->busy = pthread_create(&l->thread, NULL, run_task, l) == 0;
    return l->busy || rf_fail(err, RF_FATAL, "cannot start a thread for %s", s->worker.id);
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

static void join(lane *l) {
    if (l->busy)
        pthread_join(l->thread, NULL);
    l->busy = false;
    rf_tracker_clear(&l->tracker);
}

static bool hear_seat(driver *d, size_t index, int64_t now_ms, rf_error *err) {
    seat *s = &d->seats[index];
    s->worker.beat++;
    if (!rf_core_step(d->core, (rf_core_event){RF_ON_WORKER, .worker = &s->worker}, now_ms, err))
        return false;
    rf_task_report shown = {0}, report;
    for (lane *l = s->lanes; l < s->lanes + RF_TASKS_PER_WORKER; l++) {
        if (!rf_tracker_beat(&l->tracker, &report))
            continue;
        if (report.status != RF_TASK_RUNNING)
            join(l);
        else if (!report.left_device || !*shown.id)
            shown = report;
        if (report.status == RF_TASK_FAILED && l->failure.kind == RF_FATAL)
            return rf_fail(err, RF_FATAL, "%s: %s", s->worker.id, l->failure.message);
        if (!rf_core_step(d->core, (rf_core_event){RF_ON_TASK, .task = &report}, now_ms, err))
            return false;
    }
    rf_gauge_set(&d->gauges[index], &shown);
    return true;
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
        localise(&jobs[i]);
        rf_core_event event = {RF_ON_ADMIT, .job = &jobs[i]};
        if (!rf_core_step(d->core, event, rf_clock_unix_ms(), err))
            return false;
    }
    return true;
}

static void open_seat(seat *s, rf_device *device) {
    *s = (seat){.rig.device = device, .worker = introduce(device)};
    for (size_t i = 0; i < RF_TASKS_PER_WORKER; i++)
        s->lanes[i] = (lane){&s->rig, .tracker = RF_IDLE_TRACKER};
}

static void revoke_tasks(seat *s) {
    for (size_t i = 0; i < RF_TASKS_PER_WORKER; i++)
        rf_tracker_revoke(&s->lanes[i].tracker, s->lanes[i].task.lease);
}

static void close_seat(seat *s) {
    for (size_t i = 0; i < RF_TASKS_PER_WORKER; i++)
        join(&s->lanes[i]);
    rf_rig_clear(&s->rig);
}

bool rf_embedded_run(const rf_embedded *farm, rf_job *jobs, size_t count, rf_error *err) {
    driver *d = rf_calloc(1, sizeof *d, err);
    if (!d)
        return false;
    d->farm = farm;
    for (size_t i = 0; i < farm->device_count; i++)
        open_seat(&d->seats[i], farm->devices[i]);
    /* One attempt each: whoever watches can mend the cause, and run the batch again. */
    rf_core_config config = {.lease_ms = 1, .max_attempts = 1, .act = act, .context = d};
    d->core = rf_core_open(&config, err);
    bool ok = d->core && admit_all(d, jobs, count, err);
    while (ok && d->unfinished > 0)
        ok = run_round(d, err);

    for (size_t i = 0; i < farm->device_count; i++)
        revoke_tasks(&d->seats[i]);
    for (size_t i = 0; i < farm->device_count; i++)
        close_seat(&d->seats[i]);
    rf_meter_erase(&d->meter);
    rf_core_close(d->core);
    free(d);
    return ok;
}
