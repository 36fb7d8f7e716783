/* The way of a job through the core: admitted, queued, leased, tried again, and over. */
#ifndef RF_SCHEDULER_CORE_LIFECYCLE_H
#define RF_SCHEDULER_CORE_LIFECYCLE_H

#include "scheduler/core/state.h"

/* These three are the core's events of the same names. */
bool rf_lifecycle_admit(rf_core *core, rf_job *job, rf_error *err);
bool rf_lifecycle_restore(rf_core *core, rf_job *job, rf_error *err);
bool rf_lifecycle_hear(rf_core *core, const rf_task_report *report, rf_error *err);

/* Leases the task that was just placed on the seat. */
bool rf_lifecycle_assign(rf_core *core, rf_seat *seat, rf_error *err);
/* Takes a task from its worker. That costs an attempt if the worker had claimed it and stored no
 * progress: a long job outlives any number of spot machines. */
bool rf_lifecycle_lose(rf_core *core, rf_entry *entry, const char *cause, rf_error *err);
bool rf_lifecycle_end_delay(rf_core *core, rf_entry *entry, rf_error *err);
/* Brings a waiting job's reason up to date with the roster. */
bool rf_lifecycle_explain(rf_core *core, rf_entry *entry, rf_error *err);

#endif
