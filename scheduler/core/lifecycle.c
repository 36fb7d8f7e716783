#include "scheduler/core/lifecycle.h"

#include "base/numbers.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define WAITING "waiting"

static rf_job_stage *current_stage(rf_entry *entry) {
    return &entry->job.stages[entry->job.stage];
}

static bool commit(rf_core *core, rf_entry *entry, int kind, rf_error *err) {
    entry->job.sequence++;
    entry->job.updated_ms = core->now_ms;
    return rf_core_act(core, (rf_core_action){.kind = kind, .job = &entry->job}, err);
}

static void set_due(rf_core *core, rf_entry *entry, int64_t delay_ms) {
    entry->due_ms = core->now_ms + delay_ms;
    core->expire_at_ms = RF_MIN(core->expire_at_ms, entry->due_ms);
}

/* Says in the job's reason whether it fits nobody. Returns whether that changed the reason. */
static bool explain_wait(rf_core *core, rf_entry *entry) {
    rf_job *job = &entry->job;
    const rf_shortfall *shortfall =
        rf_board_shortfall(&core->board, entry->ticket.kinds[job->stage]);
    rf_error misfit;
    if (!rf_shortfall_check(shortfall, &job->labels, job->stage, &misfit))
        rf_wrap(&misfit, WAITING);
    else if (strncmp(job->reason, WAITING, strlen(WAITING)) == 0)
        misfit.message[0] = '\0';
    else
        return false;
    bool changed = strcmp(job->reason, misfit.message) != 0;
    RF_TEXT_SET(job->reason, misfit.message);
    return changed;
}

bool rf_lifecycle_explain(rf_core *core, rf_entry *entry, rf_error *err) {
    return entry->standing == RF_ENTRY_LEASED || !explain_wait(core, entry) ||
           commit(core, entry, RF_DO_RECORD, err);
}

static double part_after(const rf_job *job, int steps_done) {
    return steps_done < job->settings.steps ? 1 - (double)steps_done / job->settings.steps : 1;
}

static bool enqueue(rf_core *core, rf_entry *entry, rf_error *err) {
    const rf_job *job = &entry->job;
    entry->ticket.stage = job->stage;
    entry->ticket.left = part_after(job, rf_job_saved_step(job));
    entry->standing = RF_ENTRY_QUEUED;
    core->place_at_ms = core->now_ms;
    return rf_board_enqueue(&core->board, &entry->ticket, err);
}

static void start_lease(rf_core *core, rf_entry *entry, rf_member *holder) {
    entry->standing = RF_ENTRY_LEASED;
    entry->holder = holder;
    entry->beat = 0;
    entry->first_step = rf_job_saved_step(&entry->job);
    entry->has_fetched = entry->left_device = false;
    set_due(core, entry, core->config.lease_ms);
    TAILQ_INSERT_TAIL(&holder->tasks, entry, siblings);
    rf_member_review(holder, &core->board);
}

static void set_apart(rf_core *core, rf_entry *entry) {
    if (entry->standing == RF_ENTRY_QUEUED)
        rf_queue_remove(&core->board.queue, &entry->ticket);
    if (entry->standing == RF_ENTRY_DELAYED)
        TAILQ_REMOVE(&core->delayed, entry, siblings);
    if (entry->standing == RF_ENTRY_LEASED) {
        TAILQ_REMOVE(&entry->holder->tasks, entry, siblings);
        rf_member_review(entry->holder, &core->board);
        core->place_at_ms = core->now_ms;
    }
    entry->standing = RF_ENTRY_APART;
}

bool rf_lifecycle_end_delay(rf_core *core, rf_entry *entry, rf_error *err) {
    set_apart(core, entry);
    return enqueue(core, entry, err);
}

static bool finish(rf_core *core, rf_entry *entry, rf_job_state state, rf_error *err) {
    set_apart(core, entry);
    rf_book_close(&core->book, entry);
    entry->job.state = state;
    return commit(core, entry, RF_DO_PUBLISH, err);
}

/* Dropping the lease fences off its worker, which may still be alive. */
static bool requeue(rf_core *core, rf_entry *entry, int64_t delay_ms, rf_error *err) {
    set_apart(core, entry);
    rf_job_stage *stage = current_stage(entry);
    stage->worker[0] = stage->lease[0] = stage->kernels[0] = '\0';
    if (entry->job.state == RF_JOB_DENOISING)
        entry->job.state = RF_JOB_QUEUED;
    if (delay_ms > 0) {
        entry->standing = RF_ENTRY_DELAYED;
        set_due(core, entry, delay_ms);
        TAILQ_INSERT_TAIL(&core->delayed, entry, siblings);
    }
    return (delay_ms > 0 || enqueue(core, entry, err)) &&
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
    entry->ticket.shunned = entry->holder->seat.id;
    int failures = ++current_stage(entry)->failures;
    if (hopeless || failures >= core->config.max_attempts)
        return finish(core, entry, RF_JOB_FAILED, err);
    return requeue(core, entry, failures * core->config.retry_ms, err);
}

bool rf_lifecycle_lose(rf_core *core, rf_entry *entry, const char *cause, rf_error *err) {
    if (entry->beat && rf_job_saved_step(&entry->job) <= entry->first_step)
        return fail_attempt(core, entry, cause, false, err);
    if (entry->beat)
        set_cause(entry, cause);
    entry->ticket.shunned = entry->holder->seat.id;
    return requeue(core, entry, 0, err);
}

static bool release(rf_core *core, rf_entry *entry, rf_error *err) {
    const rf_member *holder = entry->holder;
    if (strcmp(holder->orders.yield, current_stage(entry)->lease) == 0) {
        set_cause(entry, holder->yield_cause);
    } else {
        set_cause(entry,
                  holder->report.draining ? "its worker is draining" : "its worker was stopped");
        entry->ticket.shunned = holder->seat.id; /* which says only later that it is leaving */
    }
    return requeue(core, entry, 0, err);
}

static bool complete_stage(rf_core *core, rf_entry *entry, const rf_task_report *report,
                           rf_error *err) {
    rf_job *job = &entry->job;
    /* Just after a takeover, tasks are heard of before any worker is. */
    bool knows_workers = entry->holder->is_seated;
    if (knows_workers)
        rf_timing_hear_success(&entry->timing, &core->board, &entry->holder->seat,
                               rf_board_kind(&core->board, &entry->ticket),
                               part_after(job, report->resumed_from_step), report);
    rf_job_stage *stage = current_stage(entry);
    stage->seconds = report->seconds;
    stage->device_seconds = report->device_seconds;
    stage->peak_bytes = report->peak_bytes;
    RF_TEXT_SET(stage->precision, rf_precision_names[report->precision]);
    if (job->stage == RF_STAGE_DECODE)
        return finish(core, entry, RF_JOB_DONE, err);
    set_apart(core, entry);
    job->stage = RF_STAGE_DECODE;
    job->state = RF_JOB_DECODING;
    job->checkpoint_count = 0;
    entry->ticket.shunned = 0;
    if (knows_workers)
        explain_wait(core, entry);
    return enqueue(core, entry, err) && commit(core, entry, RF_DO_ANNOUNCE, err);
}

/* Returns whether that changed the job. */
static bool note_checkpoints(rf_entry *entry, const rf_task_report *report) {
    rf_job *job = &entry->job;
    bool resumed = current_stage(entry)->resumed_from_step != report->resumed_from_step;
    current_stage(entry)->resumed_from_step = report->resumed_from_step;
    rf_checkpoint_ref *newest = &job->checkpoints[0];
    if (report->checkpoint_step == 0 || job->stage != RF_STAGE_DENOISE ||
        (newest->step == report->checkpoint_step && strcmp(newest->lease, report->lease) == 0))
        return resumed;
    memmove(newest + 1, newest, sizeof job->checkpoints - sizeof *newest);
    newest->step = report->checkpoint_step;
    RF_TEXT_SET(newest->lease, report->lease);
    job->checkpoint_count = RF_MIN(job->checkpoint_count + 1, RF_COUNT(job->checkpoints));
    return true;
}

static void note_progress(rf_core *core, rf_entry *entry, const rf_task_report *report) {
    rf_member *holder = entry->holder;
    entry->has_fetched = report->phase > RF_DOING_FETCH;
    if (report->left_device && !entry->left_device) {
        entry->left_device = true;
        rf_member_review(holder, &core->board);
        core->place_at_ms = core->now_ms;
    }
    if (holder->seat.running == &entry->ticket)
        rf_timing_hear_progress(&entry->timing, &core->board, &holder->seat, report);
}

bool rf_lifecycle_hear(rf_core *core, const rf_task_report *report, rf_error *err) {
    rf_entry *entry = rf_book_find(&core->book, report->id);
    if (!entry || entry->standing != RF_ENTRY_LEASED ||
        strcmp(rf_job_lease(&entry->job), report->lease) != 0 || report->beat <= entry->beat)
        return true;
    entry->beat = report->beat;
    set_due(core, entry, core->config.lease_ms);
    bool changed = note_checkpoints(entry, report), begins = entry->job.state == RF_JOB_QUEUED;
    if (begins)
        entry->job.state = RF_JOB_DENOISING;
    if ((begins || changed) && !commit(core, entry, begins ? RF_DO_ANNOUNCE : RF_DO_RECORD, err))
        return false;
    switch (report->status) {
    case RF_TASK_RUNNING:
        note_progress(core, entry, report);
        return true;
    case RF_TASK_SUCCEEDED:
        return complete_stage(core, entry, report, err);
    case RF_TASK_RELEASED:
        return release(core, entry, err);
    default:
        return fail_attempt(core, entry, report->error, report->status == RF_TASK_REFUSED, err);
    }
}

bool rf_lifecycle_assign(rf_core *core, rf_seat *seat, rf_error *err) {
    rf_entry *entry = rf_entry_of(seat->running);
    rf_member *member = rf_member_of(seat);
    rf_job_stage *stage = current_stage(entry);
    snprintf(stage->lease, sizeof stage->lease, "%d-%016" PRIx64, ++stage->attempt, core->nonce++);
    RF_TEXT_SET(stage->worker, member->report.id);
    RF_TEXT_SET(stage->kernels, rf_kernels_names[member->report.kernels]);
    entry->job.reason[0] = '\0';
    entry->timing = rf_timing_begin(seat, rf_board_kind(&core->board, &entry->ticket));
    start_lease(core, entry, member);
    return commit(core, entry, RF_DO_ASSIGN, err);
}

static bool issue_ticket(rf_core *core, rf_entry *entry, rf_error *err) {
    double weight = 1;
    for (size_t i = 0; i < core->config.weight_count; i++)
        if (strcmp(core->config.weights[i].tenant, entry->job.labels.tenant) == 0)
            weight = core->config.weights[i].weight;
    return rf_board_issue(&core->board, &entry->job, weight, &entry->ticket, err);
}

bool rf_lifecycle_admit(rf_core *core, rf_job *job, rf_error *err) {
    rf_entry *entry = rf_book_find(&core->book, job->labels.id);
    if (entry) {
        bool same = rf_sha256_equal(&entry->job.digest, &job->digest);
        rf_job_free(job);
        *job = (rf_job){0};
        return same ||
               rf_core_act(core, (rf_core_action){.kind = RF_DO_REFUSE, .job = &entry->job}, err);
    }
    entry = rf_book_add(&core->book, job, err);
    if (!entry || !issue_ticket(core, entry, err))
        return false;
    entry->job.created_ms = core->now_ms;
    explain_wait(core, entry);
    return enqueue(core, entry, err) && commit(core, entry, RF_DO_ANNOUNCE, err);
}

/* A lease starts afresh: its worker is not to blame for the time in which nobody listened. */
static bool restore_lease(rf_core *core, rf_entry *entry, rf_error *err) {
    const char *worker = current_stage(entry)->worker;
    rf_member *holder = rf_crew_find(&core->crew, worker);
    if (!holder)
        holder = rf_crew_add(&core->crew, worker, err);
    if (!holder)
        return false;
    holder->silent_at_ms = core->now_ms + core->config.lease_ms;
    start_lease(core, entry, holder);
    return true;
}

bool rf_lifecycle_restore(rf_core *core, rf_job *job, rf_error *err) {
    rf_entry *entry = rf_book_find(&core->book, job->labels.id);
    if (entry) {
        set_apart(core, entry);
        rf_book_remove(&core->book, entry);
    }
    entry = rf_book_add(&core->book, job, err);
    if (!entry || rf_job_is_over(&entry->job))
        return entry != NULL;
    core->unexplained = core->book.open_count;
    return issue_ticket(core, entry, err) &&
           (*rf_job_lease(&entry->job) ? restore_lease(core, entry, err)
                                       : enqueue(core, entry, err));
}
