#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/lookup.h"

#include <string.h>

typedef struct {
    rf_job job;
    rf_task_report report; /* zeroed unless a worker is at it */
} status;

typedef struct {
    rf_live *live;
    status *items;
    size_t count, capacity;
} status_list;

static int step_of(const status *s) {
    if (s->job.stage != RF_STAGE_DENOISE || s->report.phase > RF_DOING_SAMPLE)
        return s->job.settings.steps;
    return s->report.phase == RF_DOING_SAMPLE ? (int)s->report.done : 0;
}

static cJSON *describe(const status *s, rf_error *err) {
    cJSON *object = rf_record_json(&rf_job_format, &s->job, err);
    cJSON_AddNumberToObject(object, "step", step_of(s));
    cJSON_AddNumberToObject(object, "steps", s->job.settings.steps);
    cJSON_AddNumberToObject(object, "resumed_from_step",
                            s->job.stages[RF_STAGE_DENOISE].resumed_from_step);
    if (*s->report.id)
        cJSON_AddStringToObject(object, "phase", rf_task_phase_names[s->report.phase]);
    return object;
}

static void print_table(const status *items, size_t count) {
    printf("%-24s %-10s %-9s %-24s %s\n", "ID", "STATE", "STEP", "WORKER", "NOTE");
    for (const status *s = items; s < items + count; s++) {
        const rf_job *job = &s->job;
        char steps[32], note[RF_REASON_SIZE];
        snprintf(steps, sizeof steps, "%d/%d", step_of(s), job->settings.steps);
        RF_TEXT_SET(note, job->video ? job->video : job->reason);
        for (char *c = note; *c; c++) /* a reason may quote a file's bytes */
            if ((unsigned char)*c < ' ')
                *c = ' ';
        const char *worker = job->stages[job->stage].worker;
        printf("%-24s %-10s %-9s %-24s %s\n", job->labels.id, rf_job_state_names[job->state], steps,
               *worker ? worker : "-", note);
    }
}

static bool add_report(rf_live *live, status *s, rf_error *err) {
    if (*rf_job_lease(&s->job) && !rf_live_get_report(live, s->job.labels.id, &s->report, err))
        return false;
    if (strcmp(s->report.lease, rf_job_lease(&s->job)) != 0)
        s->report = (rf_task_report){0};
    return true;
}

static bool show_one(const rf_args *args, rf_live *live, rf_error *err) {
    status s = {0};
    bool ok =
        rf_lookup_job(live, args->operands.words[0], &s.job, err) && add_report(live, &s, err);
    if (ok && args->json)
        ok = rf_print_json(describe(&s, err), err);
    else if (ok)
        print_table(&s, 1);
    rf_job_free(&s.job);
    return ok;
}

static bool collect(void *context, const char *record, rf_error *err) {
    status_list *list = context;
    if (!rf_grow(&list->items, &list->capacity, list->count + 1, sizeof *list->items, err))
        return false;
    status *s = &list->items[list->count++];
    return rf_record_decode(&rf_job_format, record, strlen(record), &s->job, err) &&
           add_report(list->live, s, err);
}

static int compare_order(const void *a, const void *b) {
    const rf_job *x = &((const status *)a)->job, *y = &((const status *)b)->job;
    return x->order == y->order ? strcmp(x->labels.id, y->labels.id) : x->order < y->order ? -1 : 1;
}

/* Redis may have listed a job twice. */
static void sort_and_dedupe(status_list *list) {
    if (list->count == 0)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_order);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (compare_order(&list->items[kept - 1], &list->items[i]) == 0)
            rf_job_free(&list->items[i].job);
        else
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static bool print_all(const rf_args *args, status_list *list, rf_error *err) {
    sort_and_dedupe(list);
    if (!args->json) {
        print_table(list->items, list->count);
        return true;
    }
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; array && i < list->count; i++)
        cJSON_AddItemToArray(array, describe(&list->items[i], err));
    return rf_print_json(array, err);
}

static bool show_all(const rf_args *args, rf_live *live, rf_error *err) {
    status_list list = {.live = live};
    bool ok = rf_live_each(live, RF_LIVE_JOBS, collect, &list, err) && print_all(args, &list, err);
    for (size_t i = 0; i < list.count; i++)
        rf_job_free(&list.items[i].job);
    free(list.items);
    return ok;
}

static bool run(const rf_args *args, rf_error *err) {
    rf_live *live = rf_live_open(&args->farm, err);
    bool ok = live && (args->operands.count ? show_one : show_all)(args, live, err);
    rf_live_close(live);
    return ok;
}

const rf_command rf_status_command = {
    .name = "status",
    .operands = "[ID]",
    .most_operands = 1,
    .summary = "Show where one job stands, or all of them.",
    .example = "red-circle-left --json",
    .options = (const rf_option *const[]){rf_redis_options, rf_json_options, NULL},
    .run = run,
};
