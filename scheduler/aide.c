#include "scheduler/aide.h"

static void *keep_stepping(void *context) {
    rf_aide *aide = context;
    while (!aide->stopping && !aide->failed)
        aide->failed = !aide->step(aide->context, &aide->failure);
    return NULL;
}

bool rf_aide_start(rf_aide *aide, bool (*step)(void *context, rf_error *err), void *context,
                   rf_error *err) {
    aide->bell = RF_SILENT_BELL;
    aide->step = step;
    aide->context = context;
    aide->started = pthread_create(&aide->thread, NULL, keep_stepping, aide) == 0;
    return aide->started || rf_fail(err, RF_FATAL, "cannot start a thread for the scheduler");
}

bool rf_aide_check(const rf_aide *aide, rf_error *err) {
    if (!aide->failed)
        return true;
    *err = aide->failure;
    return false;
}

void rf_aide_stop(rf_aide *aide) {
    if (!aide->started)
        return;
    aide->stopping = true;
    rf_bell_ring(&aide->bell);
    pthread_join(aide->thread, NULL);
    aide->started = false;
}
