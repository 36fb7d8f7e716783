#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "cli/command.h"
#include "cli/job_list.h"
#include "cli/lookup.h"
#include "cli/outlook.h"

#include <string.h>

typedef rf_listed_job status;

/* All that is shown. */
typedef struct {
    status *jobs;
    size_t count;
    int64_t forecast_ms;
} view;

static int step_of(const status *s) {
    if (s->job.stage != RF_STAGE_DENOISE || s->report.phase > RF_DOING_SAMPLE)
        return s->job.settings.steps;
    if (s->report.phase == RF_DOING_SAMPLE)
        return (int)s->report.done;
    return rf_job_saved_step(&s->job);
}

static cJSON *describe(const status *s, int64_t forecast_ms, rf_error *err) {
    cJSON *object = rf_record_json(&rf_job_format, &s->job, err);
    cJSON_AddNumberToObject(object, "step", step_of(s));
    cJSON_AddNumberToObject(object, "steps", s->job.settings.steps);
    cJSON_AddNumberToObject(object, "resumed_from_step",
                            s->job.stages[RF_STAGE_DENOISE].resumed_from_step);
    if (*s->report.id)
        cJSON_AddStringToObject(object, "phase", rf_task_phase_names[s->report.phase]);
    rf_eta_describe(s->eta_ms, forecast_ms, object);
    return object;
}

/* Returns the array, which may be NULL. */
static cJSON *describe_all(const view *v, cJSON *array, rf_error *err) {
    for (size_t i = 0; array && i < v->count; i++)
        cJSON_AddItemToArray(array, describe(&v->jobs[i], v->forecast_ms, err));
    return array;
}

/* Ends a line. A reason may quote a file's bytes. */
static void print_note(const char *note) {
    for (const char *c = note; *c; c++)
        putchar((unsigned char)*c < ' ' ? ' ' : *c);
    putchar('\n');
}

static void print_table(const view *v) {
    printf("%-24s %-10s %-9s %-7s %-24s %s\n", "ID", "STATE", "STEP", "ETA", "WORKER", "NOTE");
    for (size_t i = 0; i < v->count; i++) {
        const status *s = &v->jobs[i];
        const rf_job *job = &s->job;
        char steps[32];
        snprintf(steps, sizeof steps, "%d/%d", step_of(s), job->settings.steps);
        const char *worker = job->stages[job->stage].worker;
        printf("%-24s %-10s %-9s %-7s %-24s ", job->labels.id, rf_job_state_names[job->state],
               steps, rf_eta_phrase(s->eta_ms).text, *worker ? worker : "-");
        if (job->generation > 1)
            printf("(generation %d) ", job->generation);
        if (job->pending == RF_PENDING_NOTHING || rf_job_is_over(job))
            print_note(job->video ? job->video : job->reason);
        else
            print_note(job->pending == RF_PENDING_PAUSE ? "being paused" : "being cancelled");
    }
}

static void print_history(const rf_job *job) {
    if (job->history_count > 0)
        printf("\n%-10s %-8s %-7s %-7s %-5s %-24s %-14s %s\n", "GENERATION", "STAGE", "ATTEMPT",
               "AGO", "SAVED", "WORKER", "ENDED", "CAUSE");
    for (size_t i = 0; i < job->history_count; i++) {
        const rf_attempt *a = &job->history[i];
        double ago = (double)RF_MAX(rf_clock_unix_ms() - a->time_ms, 0) / 1000;
        printf("%-10d %-8s %-7d %-7s %-5d %-24s %-14s ", a->generation, rf_stage_name(a->stage),
               a->attempt, rf_duration(ago).text, a->saved_step, a->worker,
               rf_ending_names[a->kind]);
        print_note(a->cause);
    }
}

static bool is_active(const rf_job *job) {
    return !rf_job_is_over(job) && job->state != RF_JOB_PAUSED;
}

static bool add_report(rf_live *live, status *s, rf_error *err) {
    if (*rf_job_lease(&s->job) && !rf_live_get_report(live, s->job.labels.id, &s->report, err))
        return false;
    if (strcmp(s->report.lease, rf_job_lease(&s->job)) != 0)
        s->report = (rf_task_report){0};
    return true;
}

static bool add_reports_and_etas(rf_live *live, view *v, rf_error *err) {
    rf_job_outlook *outlooks = rf_calloc(v->count, sizeof *outlooks, err);
    for (size_t i = 0; outlooks && i < v->count; i++)
        RF_TEXT_SET(outlooks[i].id, v->jobs[i].job.labels.id);
    bool ok = outlooks && rf_live_get_job_etas(live, outlooks, v->count, err) &&
              rf_outlook_check(live, &v->forecast_ms, err);
    for (size_t i = 0; ok && i < v->count; i++) {
        status *s = &v->jobs[i];
        s->eta_ms = is_active(&s->job) ? outlooks[i].eta_ms : 0;
        ok = add_report(live, s, err);
    }
    free(outlooks);
    return ok;
}

static bool show_one(const rf_args *args, rf_live *live, rf_error *err) {
    status s = {0};
    view v = {&s, .count = 1};
    bool ok = rf_lookup_job(live, NULL, args->operands.words[0], &s.job, err) &&
              add_reports_and_etas(live, &v, err);
    if (ok && args->json) {
        ok = rf_print_json(describe(&s, v.forecast_ms, err), err);
    } else if (ok) {
        print_table(&v);
        print_history(&s.job);
    }
    rf_job_free(&s.job);
    return ok;
}

typedef struct {
    size_t done, failed, cancelled, open;
    size_t paused, unforeseen; /* open jobs, of which the latter should have an ETA and don't */
    int64_t eta_ms;
} tally;

/* A forecast that misses a new job says too little. One that misses a job which has ended since it
 * was listed is only more recent. */
static bool take_tally(rf_live *live, const char *batch, const view *v, tally *t, rf_error *err) {
    *t = (tally){0};
    bool has_grown = false;
    for (const status *s = v->jobs; s < v->jobs + v->count; s++) {
        t->done += s->job.state == RF_JOB_DONE;
        t->failed += s->job.state == RF_JOB_FAILED;
        t->cancelled += s->job.state == RF_JOB_CANCELLED;
        t->paused += s->job.state == RF_JOB_PAUSED;
        t->open += !rf_job_is_over(&s->job);
        t->unforeseen += is_active(&s->job) && s->eta_ms == 0;
        has_grown |= s->eta_ms == 0 && s->job.created_ms >= v->forecast_ms;
    }
    return t->open == 0 || t->paused > 0 || has_grown ||
           rf_live_get_batch_eta(live, batch, &t->eta_ms, err);
}

static cJSON *describe_batch(const char *batch, const view *v, const tally *t, rf_error *err) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "batch", batch);
    cJSON_AddNumberToObject(object, "done", (double)t->done);
    cJSON_AddNumberToObject(object, "failed", (double)t->failed);
    cJSON_AddNumberToObject(object, "cancelled", (double)t->cancelled);
    cJSON_AddNumberToObject(object, "open", (double)t->open);
    cJSON_AddNumberToObject(object, "paused", (double)t->paused);
    rf_eta_describe(t->eta_ms, v->forecast_ms, object);
    describe_all(v, cJSON_AddArrayToObject(object, "jobs"), err);
    return object;
}

static bool print_batch(const rf_args *args, rf_live *live, const view *v, rf_error *err) {
    if (v->count == 0)
        return rf_fail(err, RF_TRANSIENT, "no job of the batch %s has been admitted", args->batch);
    tally t;
    if (!take_tally(live, args->batch, v, &t, err))
        return false;
    if (args->json)
        return rf_print_json(describe_batch(args->batch, v, &t, err), err);
    print_table(v);
    printf("\nbatch %s: %zu done, %zu failed, ", args->batch, t.done, t.failed);
    if (t.cancelled > 0)
        printf("%zu cancelled, ", t.cancelled);
    printf("%zu open", t.open);
    if (t.paused > 0)
        printf(", %zu of them paused", t.paused);
    if (t.eta_ms)
        printf("; ETA %s", rf_eta_phrase(t.eta_ms).text);
    else if (t.unforeseen > 0)
        printf(", %zu of them with no ETA", t.unforeseen);
    putchar('\n');
    return true;
}

static bool print_all(const rf_args *args, const view *v, rf_error *err) {
    if (args->json)
        return rf_print_json(describe_all(v, cJSON_CreateArray(), err), err);
    print_table(v);
    return true;
}

static bool show_many(const rf_args *args, rf_live *live, rf_error *err) {
    rf_listing listing;
    bool ok = rf_job_list_read(live, args->batch, &listing, err);
    view v = {listing.items, .count = listing.count};
    ok = ok && add_reports_and_etas(live, &v, err) &&
         (args->batch ? print_batch(args, live, &v, err) : print_all(args, &v, err));
    rf_listing_free(&listing);
    return ok;
}

static bool run(const rf_args *args, rf_error *err) {
    if (args->batch && args->operands.count)
        return rf_fail(err, RF_INVALID, "status takes an ID or a --batch, not both");
    if (args->batch && !rf_name_check("--batch", args->batch, RF_LABEL_SIZE, err))
        return false;
    rf_live *live = rf_live_open(&args->farm, err);
    bool ok = live && (args->operands.count ? show_one : show_many)(args, live, err);
    rf_live_close(live);
    return ok;
}

static const rf_option options[] = {
    {RF_OPTION("batch", TEXT, batch), .value = "NAME", .flag_only = true,
     .help = "Show this batch's jobs, and when the last of them will end."},
    {0},
};

const rf_command rf_status_command = {
    .name = "status",
    .operands = "[ID]",
    .most_operands = 1,
    .summary = "Show where one job, a batch or all jobs stand, and their ETAs.",
    .example = "red-circle-left --json",
    .options = (const rf_option *const[]){options, rf_redis_options, rf_json_options, NULL},
    .run = run,
};
