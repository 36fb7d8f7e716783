#include "scheduler/core/core.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"
#include "scheduler/core/book.h"
#include "scheduler/core/roster.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define WAITING "waiting"

struct rf_core {
    rf_core_config config;
    rf_book book;
    rf_roster roster;
    uint64_t nonce;
    int64_t now_ms;      /* of the step under way */
    int64_t place_at_ms; /* before this, no waiting task can be placed */
    bool roster_changed; /* so the reasons for waiting may have too */
};

static rf_job_stage *current_stage(rf_entry *entry) {
    return &entry->job.stages[entry->job.stage];
}

static bool act(rf_core *core, rf_core_action action, rf_error *err) {
    return core->config.act(core->config.context, &action, err);
}

static bool commit(rf_core *core, rf_entry *entry, int kind, rf_error *err) {
    entry->job.sequence++;
    entry->job.updated_ms = core->now_ms;
    return act(core, (rf_core_action){.kind = kind, .job = &entry->job}, err);
}

/* Says in the job's reason whether it fits nobody. Returns whether that changed the reason. */
static bool explain_wait(const rf_core *core, rf_entry *entry) {
    char *reason = entry->job.reason;
    rf_error misfit;
    if (!rf_roster_check_fit(&core->roster, current_stage(entry), &misfit))
        rf_wrap(&misfit, WAITING);
    else if (strncmp(reason, WAITING, strlen(WAITING)) == 0)
        misfit.message[0] = '\0';
    else
        return false;
    bool changed = strcmp(reason, misfit.message) != 0;
    RF_TEXT_SET(entry->job.reason, misfit.message);
    return changed;
}

static bool enqueue(rf_core *core, rf_entry *entry, int64_t due_ms, rf_error *err) {
    entry->due_ms = due_ms;
    core->place_at_ms = RF_MIN(core->place_at_ms, due_ms);
    return rf_line_insert(&core->book.waiting, entry, err);
}

/* A worker has room for one task on its device, beside one that has left it. */
static void review_worker(rf_core *core, const char *id) {
    const rf_line *leased = &core->book.leased;
    size_t tasks = 0;
    bool on_device = false;
    for (size_t i = 0; i < leased->count; i++)
        if (strcmp(current_stage(leased->entries[i])->worker, id) == 0) {
            tasks++;
            on_device |= !leased->entries[i]->left_device;
        }
    bool busy = on_device || tasks >= RF_TASKS_PER_WORKER;
    rf_roster_worker *worker = rf_roster_find(&core->roster, id);
    if (worker)
        worker->busy = busy;
    if (!busy)
        core->place_at_ms = core->now_ms;
}

static bool start_lease(rf_core *core, rf_entry *entry, rf_error *err) {
    entry->beat = 0;
    entry->left_device = false;
    entry->due_ms = core->now_ms + core->config.lease_ms;
    if (!rf_line_insert(&core->book.leased, entry, err))
        return false;
    review_worker(core, current_stage(entry)->worker);
    return true;
}

static void end_lease(rf_core *core, rf_entry *entry) {
    rf_line_remove(&core->book.leased, entry);
    review_worker(core, current_stage(entry)->worker);
}

static bool finish(rf_core *core, rf_entry *entry, rf_job_state state, rf_error *err) {
    entry->job.state = state;
    return commit(core, entry, RF_DO_PUBLISH, err);
}

/* Dropping the lease fences off its worker, which may still be alive. */
static bool requeue(rf_core *core, rf_entry *entry, int64_t delay_ms, rf_error *err) {
    end_lease(core, entry);
    rf_job_stage *stage = current_stage(entry);
    RF_TEXT_SET(entry->shunned, stage->worker);
    stage->worker[0] = stage->lease[0] = stage->kernels[0] = '\0';
    if (entry->job.state == RF_JOB_DENOISING)
        entry->job.state = RF_JOB_QUEUED;
    return enqueue(core, entry, core->now_ms + delay_ms, err) &&
           commit(core, entry, entry->beat ? RF_DO_ANNOUNCE : RF_DO_RECORD, err);
}

static void set_cause(rf_entry *entry, const char *cause) {
    const rf_job_stage *stage = current_stage(entry);
    rf_error text;
    rf_fail(&text, RF_TRANSIENT, "%s attempt %d on %s: %s", rf_stage_name(stage->name),
            stage->attempt, stage->worker, cause);
    RF_TEXT_SET(entry->job.reason, text.message);
}

static bool fail_attempt(rf_core *core, rf_entry *entry, const char *cause, bool hopeless,
                         rf_error *err) {
    set_cause(entry, cause);
    int failures = ++current_stage(entry)->failures;
    if (!hopeless && failures < core->config.max_attempts)
        return requeue(core, entry, failures * core->config.retry_ms, err);
    end_lease(core, entry);
    return finish(core, entry, RF_JOB_FAILED, err);
}

/* A task that nobody took up can't have been at fault. */
static bool lose_attempt(rf_core *core, rf_entry *entry, const char *cause, rf_error *err) {
    return entry->beat ? fail_attempt(core, entry, cause, false, err)
                       : requeue(core, entry, 0, err);
}

static bool complete_stage(rf_core *core, rf_entry *entry, const rf_task_report *report,
                           rf_error *err) {
    end_lease(core, entry);
    current_stage(entry)->seconds = report->seconds;
    current_stage(entry)->device_seconds = report->device_seconds;
    current_stage(entry)->peak_bytes = report->peak_bytes;
    RF_TEXT_SET(current_stage(entry)->precision, rf_precision_names[report->precision]);
    if (entry->job.stage == RF_STAGE_DECODE)
        return finish(core, entry, RF_JOB_DONE, err);
    entry->job.stage = RF_STAGE_DECODE;
    entry->job.state = RF_JOB_DECODING;
    entry->shunned[0] = '\0';
    entry->job.checkpoint_count = 0;
    explain_wait(core, entry);
    return enqueue(core, entry, core->now_ms, err) && commit(core, entry, RF_DO_ANNOUNCE, err);
}

static bool note_checkpoint(rf_core *core, rf_entry *entry, const rf_task_report *report,
                            rf_error *err) {
    rf_job *job = &entry->job;
    bool resumed = current_stage(entry)->resumed_from_step != report->resumed_from_step;
    current_stage(entry)->resumed_from_step = report->resumed_from_step;
    rf_checkpoint_ref *newest = &job->checkpoints[0];
    if (report->checkpoint_step == 0 ||
        (newest->step == report->checkpoint_step && strcmp(newest->lease, report->lease) == 0))
        return !resumed || commit(core, entry, RF_DO_RECORD, err);
    memmove(newest + 1, newest, sizeof job->checkpoints - sizeof *newest);
    newest->step = report->checkpoint_step;
    RF_TEXT_SET(newest->lease, report->lease);
    job->checkpoint_count = RF_MIN(job->checkpoint_count + 1, RF_COUNT(job->checkpoints));
    return commit(core, entry, RF_DO_RECORD, err);
}

static bool on_task(rf_core *core, const rf_task_report *report, rf_error *err) {
    rf_entry *entry = rf_book_find(&core->book, report->id);
    if (!entry || strcmp(rf_job_lease(&entry->job), report->lease) != 0 ||
        report->beat <= entry->beat)
        return true;
    entry->beat = report->beat;
    entry->due_ms = core->now_ms + core->config.lease_ms;
    if (entry->job.state == RF_JOB_QUEUED) {
        entry->job.state = RF_JOB_DENOISING;
        if (!commit(core, entry, RF_DO_ANNOUNCE, err))
            return false;
    }
    if (!note_checkpoint(core, entry, report, err))
        return false;
    switch (report->status) {
    case RF_TASK_RUNNING:
        if (report->left_device && !entry->left_device) {
            entry->left_device = true;
            review_worker(core, current_stage(entry)->worker);
        }
        return true;
    case RF_TASK_SUCCEEDED:
        return complete_stage(core, entry, report, err);
    case RF_TASK_RELEASED:
        set_cause(entry, "its worker was stopped");
        return requeue(core, entry, 0, err);
    default:
        return fail_attempt(core, entry, report->error, report->status == RF_TASK_REFUSED, err);
    }
}

static rf_entry *task_of_worker(const rf_core *core, const char *id) {
    const rf_line *leased = &core->book.leased;
    for (size_t i = 0; i < leased->count; i++)
        if (strcmp(current_stage(leased->entries[i])->worker, id) == 0)
            return leased->entries[i];
    return NULL;
}

static bool drop_worker(rf_core *core, const char *id, const char *cause, rf_error *err) {
    for (rf_entry *entry; (entry = task_of_worker(core, id));)
        if (!lose_attempt(core, entry, cause, err))
            return false;
    if (!act(core, (rf_core_action){.kind = RF_DO_FORGET_WORKER, .worker = id}, err))
        return false;
    rf_roster_worker *worker = rf_roster_find(&core->roster, id);
    if (worker)
        rf_roster_remove(&core->roster, worker);
    core->roster_changed = true;
    return true;
}

static bool on_worker(rf_core *core, const rf_worker_report *report, rf_error *err) {
    if (report->leaving)
        return drop_worker(core, report->id, "its worker left", err);
    rf_roster_worker *worker = rf_roster_find(&core->roster, report->id);
    if (worker && report->beat <= worker->report.beat)
        return true;
    if (!worker || worker->report.budget_bytes != report->budget_bytes) {
        core->roster_changed = true;
        core->place_at_ms = core->now_ms;
    }
    if (!worker) {
        worker = rf_roster_add(&core->roster, report, err);
        if (!worker)
            return false;
        review_worker(core, report->id);
    }
    worker->report = *report;
    worker->silent_at_ms = core->now_ms + core->config.lease_ms;
    return true;
}

static bool on_admit(rf_core *core, rf_job *job, rf_error *err) {
    rf_entry *entry = rf_book_find(&core->book, job->labels.id);
    if (entry) {
        bool same = rf_sha256_equal(&entry->job.digest, &job->digest);
        rf_job_free(job);
        *job = (rf_job){0};
        return same || act(core, (rf_core_action){.kind = RF_DO_REFUSE, .job = &entry->job}, err);
    }
    entry = rf_book_add(&core->book, job, err);
    if (!entry)
        return false;
    entry->job.created_ms = core->now_ms;
    explain_wait(core, entry);
    return enqueue(core, entry, core->now_ms, err) && commit(core, entry, RF_DO_ANNOUNCE, err);
}

/* A lease starts afresh: its worker is not to blame for the time in which nobody listened. */
static bool on_restore(rf_core *core, rf_job *job, rf_error *err) {
    rf_entry *entry = rf_book_find(&core->book, job->labels.id);
    if (entry && *rf_job_lease(&entry->job))
        end_lease(core, entry);
    else if (entry && !rf_job_is_over(&entry->job))
        rf_line_remove(&core->book.waiting, entry);
    if (entry)
        rf_book_remove(&core->book, entry);

    entry = rf_book_add(&core->book, job, err);
    if (!entry || rf_job_is_over(&entry->job))
        return entry != NULL;
    core->roster_changed = true;
    return *rf_job_lease(&entry->job) ? start_lease(core, entry, err)
                                      : enqueue(core, entry, core->now_ms, err);
}

static bool expire(rf_core *core, rf_error *err) {
    for (size_t i = core->roster.count; i-- > 0;) {
        const rf_roster_worker *worker = &core->roster.workers[i];
        if (core->now_ms >= worker->silent_at_ms &&
            !drop_worker(core, worker->report.id, "its worker fell silent", err))
            return false;
    }
    for (size_t i = core->book.leased.count; i-- > 0;) {
        rf_entry *entry = core->book.leased.entries[i];
        if (core->now_ms >= entry->due_ms && !lose_attempt(core, entry, "its lease expired", err))
            return false;
    }
    return true;
}

static bool assign(rf_core *core, rf_entry *entry, const rf_worker_report *worker, rf_error *err) {
    rf_line_remove(&core->book.waiting, entry);
    rf_job_stage *stage = current_stage(entry);
    snprintf(stage->lease, sizeof stage->lease, "%d-%016" PRIx64, ++stage->attempt, core->nonce++);
    RF_TEXT_SET(stage->worker, worker->id);
    RF_TEXT_SET(stage->kernels, rf_kernels_names[worker->kernels]);
    entry->job.reason[0] = '\0';
    return start_lease(core, entry, err) && commit(core, entry, RF_DO_ASSIGN, err);
}

/* Binds late: only idle workers get a task. One that fits none of them holds nobody up. */
static bool place(rf_core *core, rf_error *err) {
    if (core->now_ms < core->place_at_ms)
        return true;
    core->place_at_ms = INT64_MAX;
    const rf_line *waiting = &core->book.waiting;
    for (size_t i = 0, idle = rf_roster_idle_count(&core->roster);
         idle > 0 && i < waiting->count;) {
        rf_entry *entry = waiting->entries[i];
        const rf_roster_worker *worker = NULL;
        if (entry->due_ms > core->now_ms)
            core->place_at_ms = RF_MIN(core->place_at_ms, entry->due_ms);
        else
            worker = rf_roster_choose(&core->roster, current_stage(entry), entry->shunned);
        if (!worker)
            i++;
        else if (assign(core, entry, &worker->report, err))
            idle--;
        else
            return false;
    }
    return true;
}

static bool explain_waits(rf_core *core, rf_error *err) {
    const rf_line *waiting = &core->book.waiting;
    for (size_t i = 0; core->roster_changed && i < waiting->count; i++)
        if (explain_wait(core, waiting->entries[i]) &&
            !commit(core, waiting->entries[i], RF_DO_RECORD, err))
            return false;
    core->roster_changed = false;
    return true;
}

bool rf_core_step(rf_core *core, rf_core_event event, int64_t now_ms, rf_error *err) {
    core->now_ms = now_ms;
    switch (event.kind) {
    case RF_ON_ADMIT:
        return on_admit(core, event.job, err);
    case RF_ON_RESTORE:
        return on_restore(core, event.job, err);
    case RF_ON_WORKER:
        return on_worker(core, event.worker, err);
    case RF_ON_TASK:
        return on_task(core, event.task, err);
    default:
        return expire(core, err) && place(core, err) && explain_waits(core, err);
    }
}

const rf_job *rf_core_find(const rf_core *core, const char *id) {
    const rf_entry *entry = rf_book_find(&core->book, id);
    return entry ? &entry->job : NULL;
}

rf_core *rf_core_open(const rf_core_config *config, rf_error *err) {
    rf_core *core = rf_calloc(1, sizeof *core, err);
    if (core)
        *core = (rf_core){.config = *config, .nonce = config->seed};
    return core;
}

void rf_core_close(rf_core *core) {
    if (!core)
        return;
    rf_book_free(&core->book);
    rf_roster_free(&core->roster);
    free(core);
}
