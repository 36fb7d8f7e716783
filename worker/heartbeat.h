/* A thread that tells Redis that the worker lives, and renews its task's lease with the progress.
 */
#ifndef RF_WORKER_HEARTBEAT_H
#define RF_WORKER_HEARTBEAT_H

#include "io/farm.h"
#include "io/http.h"
#include "worker/tracker.h"

typedef struct rf_heartbeat rf_heartbeat;

/* Borrows the tracker and `http`, which may be NULL and is told whether Redis answers. Revokes the
 * tracker's task once its lease is gone. */
rf_heartbeat *rf_heartbeat_start(const rf_farm *farm, const rf_worker_report *worker,
                                 rf_tracker *tracker, rf_http *http, rf_error *err);
/* The last beat says that the worker is leaving. Accepts NULL. */
void rf_heartbeat_stop(rf_heartbeat *heartbeat);

#endif
