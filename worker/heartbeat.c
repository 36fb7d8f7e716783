#include "worker/heartbeat.h"

#include "base/alloc.h"
#include "base/condition.h"
#include "base/log.h"
#include "io/live.h"
#include "worker/cache/manifests.h"

#include <stdatomic.h>
#include <string.h>

enum { BEAT_MS = 500 };

struct rf_heartbeat {
    rf_heartbeat_config config;
    rf_live *live;
    rf_worker_report worker;
    bool failing;
    pthread_t thread;
    atomic_bool draining;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t wake, beaten;
    uint64_t asked, served; /* calls to hurry, and those that a whole beat has followed */
    rf_sha256 residents[RF_STAGES];
    bool stopping;
};

static bool report_worker(rf_heartbeat *h, rf_worker_orders *orders, rf_error *err) {
    rf_sha256 residents[RF_STAGES];
    pthread_mutex_lock(&h->lock);
    memcpy(residents, h->residents, sizeof residents);
    pthread_mutex_unlock(&h->lock);
    h->worker.beat++;
    h->worker.draining = h->draining;
    h->worker.holding_count =
        rf_cache_list_holdings(h->config.cache_dir, residents, h->worker.holdings);
    return rf_live_report_worker(h->live, &h->worker, orders, err);
}

static void pass_on(rf_heartbeat *h, const rf_worker_orders *orders) {
    for (size_t i = 0; i < RF_TASKS_PER_WORKER; i++)
        rf_tracker_yield(&h->config.trackers[i], orders->yield);
    rf_prefetcher_order(h->config.prefetcher, &orders->prefetch, orders->prefetch_stage);
    if (orders->drain == h->draining)
        return;
    rf_log(RF_LOG_INFO, orders->drain ? "draining: no more tasks are taken" : "taking tasks again");
    h->draining = orders->drain;
    rf_heartbeat_hurry(h);
}

static bool renew_lease(rf_heartbeat *h, rf_tracker *tracker, const rf_task_report *report,
                        rf_error *err) {
    bool held;
    if (!rf_live_report_task(h->live, report, &held, err))
        return false;
    if (held)
        rf_tracker_confirm(tracker, report);
    else
        rf_tracker_revoke(tracker, report->lease);
    return true;
}

/* The tasks' reports are taken first and sent last, so the worker's is never the older. */
static bool exchange(rf_heartbeat *h, rf_error *err) {
    rf_task_report tasks[RF_TASKS_PER_WORKER];
    h->worker.tasks = 0;
    for (size_t i = 0; i < RF_TASKS_PER_WORKER; i++)
        if (rf_tracker_beat(&h->config.trackers[i], &tasks[i]))
            h->worker.tasks += tasks[i].status == RF_TASK_RUNNING;
    rf_worker_orders orders;
    bool has_orders = report_worker(h, &orders, err);
    if (has_orders)
        pass_on(h, &orders);
    else if (err->kind != RF_INVALID) /* unreadable orders must not cost a lease */
        return false;
    for (size_t i = 0; i < RF_TASKS_PER_WORKER; i++)
        if (*tasks[i].id && !renew_lease(h, &h->config.trackers[i], &tasks[i], err))
            return false;
    return has_orders;
}

/* Rendering goes on while Redis is away: the lease may well outlast that. */
static void beat(rf_heartbeat *h) {
    rf_error err;
    bool ok = exchange(h, &err);
    if (!ok && !h->failing)
        rf_log(RF_LOG_WARNING, "%s; trying again", err.message);
    if (ok && h->failing)
        rf_log(RF_LOG_INFO, "Redis answers again");
    h->failing = !ok;
    rf_http_set_health(h->config.http, ok ? NULL : err.message);
}

static void *keep_beating(void *context) {
    rf_heartbeat *h = context;
    pthread_mutex_lock(&h->lock);
    while (!h->worker.leaving) {
        uint64_t asked = h->asked;
        h->worker.leaving = h->stopping;
        pthread_mutex_unlock(&h->lock);
        beat(h);
        pthread_mutex_lock(&h->lock);
        h->served = asked;
        pthread_cond_broadcast(&h->beaten);
        if (h->asked == h->served && !h->stopping)
            rf_condition_wait(&h->wake, &h->lock, BEAT_MS);
    }
    pthread_mutex_unlock(&h->lock);
    return NULL;
}

rf_heartbeat *rf_heartbeat_start(const rf_heartbeat_config *config, const rf_worker_report *worker,
                                 rf_error *err) {
    rf_heartbeat *h = rf_calloc(1, sizeof *h, err);
    if (!h)
        return NULL;
    *h = (rf_heartbeat){*config,
                        rf_live_open(config->farm, err),
                        *worker,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .wake = PTHREAD_COND_INITIALIZER,
                        .beaten = PTHREAD_COND_INITIALIZER};
    /* The first beat is the caller's, who then learns of a wrong password. */
    if (h->live && exchange(h, err) &&
        (pthread_create(&h->thread, NULL, keep_beating, h) == 0 ||
         rf_fail(err, RF_FATAL, "cannot start the heartbeat's thread")))
        return h;
    rf_live_close(h->live);
    free(h);
    return NULL;
}

void rf_heartbeat_hurry(rf_heartbeat *heartbeat) {
    pthread_mutex_lock(&heartbeat->lock);
    heartbeat->asked++;
    pthread_cond_signal(&heartbeat->wake);
    pthread_mutex_unlock(&heartbeat->lock);
}

void rf_heartbeat_flush(rf_heartbeat *heartbeat) {
    pthread_mutex_lock(&heartbeat->lock);
    uint64_t turn = ++heartbeat->asked;
    pthread_cond_signal(&heartbeat->wake);
    while (heartbeat->served < turn)
        pthread_cond_wait(&heartbeat->beaten, &heartbeat->lock);
    pthread_mutex_unlock(&heartbeat->lock);
}

void rf_heartbeat_set_residents(rf_heartbeat *heartbeat, const rf_sha256 residents[RF_STAGES]) {
    pthread_mutex_lock(&heartbeat->lock);
    memcpy(heartbeat->residents, residents, sizeof heartbeat->residents);
    pthread_mutex_unlock(&heartbeat->lock);
}

bool rf_heartbeat_is_draining(rf_heartbeat *heartbeat) {
    return heartbeat->draining;
}

void rf_heartbeat_stop(rf_heartbeat *heartbeat) {
    if (!heartbeat)
        return;
    pthread_mutex_lock(&heartbeat->lock);
    heartbeat->stopping = true;
    pthread_cond_signal(&heartbeat->wake);
    pthread_mutex_unlock(&heartbeat->lock);
    pthread_join(heartbeat->thread, NULL);
    rf_live_close(heartbeat->live);
    free(heartbeat);
}
