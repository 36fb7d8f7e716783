#include "scheduler/core/roster.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"

#include <string.h>

rf_roster_worker *rf_roster_add(rf_roster *roster, const rf_worker_report *report, rf_error *err) {
    if (!rf_grow(&roster->workers, &roster->capacity, roster->count + 1, sizeof *roster->workers,
                 err))
        return NULL;
    roster->workers[roster->count] = (rf_roster_worker){.report = *report};
    return &roster->workers[roster->count++];
}

rf_roster_worker *rf_roster_find(const rf_roster *roster, const char *id) {
    for (size_t i = 0; i < roster->count; i++)
        if (strcmp(roster->workers[i].report.id, id) == 0)
            return &roster->workers[i];
    return NULL;
}

void rf_roster_remove(rf_roster *roster, rf_roster_worker *worker) {
    *worker = roster->workers[--roster->count];
}

void rf_roster_free(rf_roster *roster) {
    free(roster->workers);
    *roster = (rf_roster){0};
}

size_t rf_roster_idle_count(const rf_roster *roster) {
    size_t count = 0;
    for (size_t i = 0; i < roster->count; i++)
        count += !roster->workers[i].busy;
    return count;
}

static int64_t least_bytes(const rf_job_stage *stage, rf_kernels kernels) {
    return stage->least_needs[kernels] ? stage->least_needs[kernels] : stage->needs[kernels];
}

/* Negative if the stage doesn't fit. */
static int64_t spare_bytes(const rf_worker_report *worker, const rf_job_stage *stage) {
    return worker->budget_bytes - least_bytes(stage, worker->kernels);
}

static bool suits_better(const rf_worker_report *a, const rf_worker_report *b,
                         const rf_job_stage *stage, const char *shunned) {
    if (strcmp(a->id, shunned) == 0 || strcmp(b->id, shunned) == 0)
        return strcmp(b->id, shunned) == 0;
    if (a->software != b->software)
        return b->software;
    if (a->kernels != b->kernels)
        return a->kernels > b->kernels;
    if (RF_MIN(a->budget_bytes, b->budget_bytes) < stage->needs[a->kernels])
        return a->budget_bytes > b->budget_bytes;
    return a->budget_bytes < b->budget_bytes; /* keeps big cards for what only they can run */
}

rf_roster_worker *rf_roster_choose(const rf_roster *roster, const rf_job_stage *stage,
                                   const char *shunned) {
    rf_roster_worker *best = NULL;
    for (size_t i = 0; i < roster->count; i++) {
        rf_roster_worker *worker = &roster->workers[i];
        if (!worker->busy && spare_bytes(&worker->report, stage) >= 0 &&
            (!best || suits_better(&worker->report, &best->report, stage, shunned)))
            best = worker;
    }
    return best;
}

bool rf_roster_check_fit(const rf_roster *roster, const rf_job_stage *stage, rf_error *err) {
    if (roster->count == 0)
        return rf_fail(err, RF_INVALID, "no worker is running");
    const rf_worker_report *roomiest = &roster->workers[0].report;
    for (size_t i = 1; i < roster->count; i++)
        if (spare_bytes(&roster->workers[i].report, stage) > spare_bytes(roomiest, stage))
            roomiest = &roster->workers[i].report;
    if (spare_bytes(roomiest, stage) >= 0)
        return true;
    return rf_fail(err, RF_INVALID, "%s needs %s of device memory, and the most on offer is %s",
                   rf_stage_name(stage->name), rf_bytes(least_bytes(stage, roomiest->kernels)).text,
                   rf_bytes(roomiest->budget_bytes).text);
}
