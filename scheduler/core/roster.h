/* The workers, and which of them suits a task. */
#ifndef RF_SCHEDULER_ROSTER_H
#define RF_SCHEDULER_ROSTER_H

#include "proto/task.h"

typedef struct {
    rf_worker_report report;
    int64_t silent_at_ms; /* when it counts as gone */
    bool busy;
} rf_roster_worker;

/* Starts zeroed. Adding and removing move the workers. */
typedef struct {
    rf_roster_worker *workers;
    size_t count, capacity;
} rf_roster;

rf_roster_worker *rf_roster_add(rf_roster *roster, const rf_worker_report *report, rf_error *err);
/* NULL if there is none. */
rf_roster_worker *rf_roster_find(const rf_roster *roster, const char *id);
void rf_roster_remove(rf_roster *roster, rf_roster_worker *worker);
void rf_roster_free(rf_roster *roster);

size_t rf_roster_idle_count(const rf_roster *roster);
/* The idle worker that suits the stage best, or NULL. `shunned` is chosen last. */
rf_roster_worker *rf_roster_choose(const rf_roster *roster, const rf_job_stage *stage,
                                   const char *shunned);
/* Fails, and says by how much, unless some worker could hold the stage once it is idle. */
bool rf_roster_check_fit(const rf_roster *roster, const rf_job_stage *stage, rf_error *err);

#endif
