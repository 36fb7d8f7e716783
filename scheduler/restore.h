/* Brings a new core up to what was recorded. */
#ifndef RF_SCHEDULER_RESTORE_H
#define RF_SCHEDULER_RESTORE_H

#include "io/live.h"
#include "scheduler/core/core.h"

/* Gives the core the jobs in Redis, and both of them what only the jobs topic still knows. */
bool rf_restore_jobs(rf_core *core, rf_live *live, const rf_farm *farm, int64_t now_ms,
                     rf_error *err);
/* Gives it the pools' last known profiles. */
bool rf_restore_profiles(rf_core *core, rf_live *live, int64_t now_ms, rf_error *err);

#endif
