#include "worker/heartbeat.h"

#include "base/alloc.h"
#include "base/log.h"
#include "io/live.h"

#include <stdatomic.h>
#include <time.h>

enum { NAP_MS = 20, NAPS_PER_BEAT = 25 };

struct rf_heartbeat {
    rf_live *live;
    rf_worker_report worker;
    rf_tracker *tracker;
    rf_http *http;
    pthread_t thread;
    atomic_bool stopping;
    bool failing;
};

static bool renew_lease(rf_heartbeat *h, rf_error *err) {
    rf_task_report report;
    bool held = true;
    if (rf_tracker_beat(h->tracker, &report) && !rf_live_report_task(h->live, &report, &held, err))
        return false;
    if (!held)
        rf_tracker_revoke(h->tracker, report.lease);
    return true;
}

/* Rendering goes on while Redis is away: the lease may well outlast that. */
static void beat(rf_heartbeat *h) {
    rf_error err;
    h->worker.beat++;
    bool ok = renew_lease(h, &err) && rf_live_report_worker(h->live, &h->worker, &err);
    if (!ok && !h->failing)
        rf_log(RF_LOG_WARNING, "%s; trying again", err.message);
    if (ok && h->failing)
        rf_log(RF_LOG_INFO, "Redis answers again");
    h->failing = !ok;
    rf_http_set_health(h->http, ok ? NULL : err.message);
}

static void *keep_beating(void *context) {
    rf_heartbeat *h = context;
    while (!h->stopping) {
        beat(h);
        for (int i = 0; i < NAPS_PER_BEAT && !h->stopping; i++)
            nanosleep(&(struct timespec){.tv_nsec = NAP_MS * 1000000L}, NULL);
    }
    h->worker.leaving = true;
    beat(h);
    return NULL;
}

rf_heartbeat *rf_heartbeat_start(const rf_farm *farm, const rf_worker_report *worker,
                                 rf_tracker *tracker, rf_http *http, rf_error *err) {
    rf_heartbeat *h = rf_calloc(1, sizeof *h, err);
    if (!h)
        return NULL;
    h->live = rf_live_open(farm, err);
    h->worker = *worker;
    h->tracker = tracker;
    h->http = http;
    /* The first beat is the caller's, who then learns of a wrong password. */
    if (h->live && rf_live_report_worker(h->live, worker, err) &&
        (pthread_create(&h->thread, NULL, keep_beating, h) == 0 ||
         rf_fail(err, RF_FATAL, "cannot start the heartbeat's thread")))
        return h;
    rf_live_close(h->live);
    free(h);
    return NULL;
}

void rf_heartbeat_stop(rf_heartbeat *heartbeat) {
    if (!heartbeat)
        return;
    heartbeat->stopping = true;
    pthread_join(heartbeat->thread, NULL);
    rf_live_close(heartbeat->live);
    free(heartbeat);
}
