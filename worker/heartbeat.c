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
    rf_tracker *trackers;
    rf_http *http;
    pthread_t thread;
    atomic_bool stopping, hurried;
    bool failing;
};

static bool renew_lease(rf_heartbeat *h, rf_tracker *tracker, rf_error *err) {
    rf_task_report report;
    bool held = true;
    if (rf_tracker_beat(tracker, &report) && !rf_live_report_task(h->live, &report, &held, err))
        return false;
    if (!held)
        rf_tracker_revoke(tracker, report.lease);
    return true;
}

/* Rendering goes on while Redis is away: the lease may well outlast that. */
static void beat(rf_heartbeat *h) {
    rf_error err;
    h->worker.beat++;
    bool ok = true;
    for (size_t i = 0; ok && i < RF_TASKS_PER_WORKER; i++)
        ok = renew_lease(h, &h->trackers[i], &err);
    ok = ok && rf_live_report_worker(h->live, &h->worker, &(rf_worker_orders){0}, &err);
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
        h->hurried = false;
        beat(h);
        for (int i = 0; i < NAPS_PER_BEAT && !h->stopping && !h->hurried; i++)
            nanosleep(&(struct timespec){.tv_nsec = NAP_MS * 1000000L}, NULL);
    }
    h->worker.leaving = true;
    beat(h);
    return NULL;
}

rf_heartbeat *rf_heartbeat_start(const rf_farm *farm, const rf_worker_report *worker,
                                 rf_tracker trackers[RF_TASKS_PER_WORKER], rf_http *http,
                                 rf_error *err) {
    rf_heartbeat *h = rf_calloc(1, sizeof *h, err);
    if (!h)
        return NULL;
    h->live = rf_live_open(farm, err);
    h->worker = *worker;
    h->trackers = trackers;
    h->http = http;
    /* The first beat is the caller's, who then learns of a wrong password. */
    if (h->live && rf_live_report_worker(h->live, worker, &(rf_worker_orders){0}, err) &&
        (pthread_create(&h->thread, NULL, keep_beating, h) == 0 ||
         rf_fail(err, RF_FATAL, "cannot start the heartbeat's thread")))
        return h;
    rf_live_close(h->live);
    free(h);
    return NULL;
}

void rf_heartbeat_hurry(rf_heartbeat *heartbeat) {
    heartbeat->hurried = true;
}

void rf_heartbeat_stop(rf_heartbeat *heartbeat) {
    if (!heartbeat)
        return;
    heartbeat->stopping = true;
    pthread_join(heartbeat->thread, NULL);
    rf_live_close(heartbeat->live);
    free(heartbeat);
}
