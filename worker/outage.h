/* Sits out a store, a server or a disk that fails for a while. */
#ifndef RF_WORKER_OUTAGE_H
#define RF_WORKER_OUTAGE_H

#include "base/transfer.h"

/* Starts zeroed, but for the first two. */
typedef struct {
    double patience_seconds; /* from the first failure */
    rf_transfer progress;    /* may end a pause */
    int failures;
    double began_at;
} rf_outage;

/* Whether to repeat the call that failed: if its error may pass and patience is left, this warns,
 * and pauses for longer each time. If `progress` ends the pause, the error is RF_STOPPED. */
bool rf_outage_wait(rf_outage *outage, rf_error *err);
/* For a wait that belongs to no task: it lasts until the process is to stop. */
rf_outage rf_outage_until_stop(void);

#endif
