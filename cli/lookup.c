#include "cli/lookup.h"

#include "base/stop.h"

enum { TRIES = 20, PAUSE_MS = 100 };

bool rf_lookup_job(rf_live *live, const char *id, rf_job *job, rf_error *err) {
    for (int i = 0; i < TRIES; i++) {
        if (!rf_live_get_job(live, id, job, err))
            return false;
        if (*job->labels.id)
            return true;
        rf_stop_sleep(PAUSE_MS);
    }
    return rf_fail(err, RF_TRANSIENT,
                   "there is no job %s: it was never submitted, was refused, or waits for a "
                   "scheduler to admit it",
                   id);
}
