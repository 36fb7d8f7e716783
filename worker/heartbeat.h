/* A thread that tells Redis that the worker lives, and renews its tasks' leases. */
#ifndef RF_WORKER_HEARTBEAT_H
#define RF_WORKER_HEARTBEAT_H

#include "io/farm.h"
#include "io/http.h"
#include "worker/tracker.h"

typedef struct rf_heartbeat rf_heartbeat;

/* Borrows the trackers and `http`, which may be NULL and is told whether Redis answers. Revokes a
 * tracker's task once its lease is gone. */
rf_heartbeat *rf_heartbeat_start(const rf_farm *farm, const rf_worker_report *worker,
                                 rf_tracker trackers[RF_TASKS_PER_WORKER], rf_http *http,
                                 rf_error *err);
/* Brings the next beat forward, for news that the scheduler can act on. */
void rf_heartbeat_hurry(rf_heartbeat *heartbeat);
/* The last beat says that the worker is leaving. Accepts NULL. */
void rf_heartbeat_stop(rf_heartbeat *heartbeat);

#endif
