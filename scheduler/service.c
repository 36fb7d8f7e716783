/* The service has one way to recover. A term connects, restores the core from what was recorded,
 * and runs until anything fails; the next term starts over, as a new process would. */
#include "scheduler/service.h"

#include "base/clock.h"
#include "base/entropy.h"
#include "base/log.h"
#include "base/stop.h"
#include "scheduler/ledger.h"
#include "scheduler/store_inputs.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { POLL_MS = 50, INTAKE_MS = 200, PAUSE_MS = 1000 };

typedef struct {
    const rf_scheduler_config *config;
    rf_http *http;
    rf_ledger ledger;
    uint64_t nonce; /* by which Redis knows this process */
    bool has_led;
    int64_t epoch_ms; /* what makes the steady clock a date */
    rf_pinned_model model;
    rf_store_inputs inputs;

    /* Of the term. */
    rf_core *core;
    rf_kafka_writer *writer;
    rf_kafka_reader *requests;
    rf_kafka_message request; /* the one being admitted */
} service;

/* Leases must not expire because someone set the date. */
static int64_t now_ms(const service *s) {
    return s->epoch_ms + (int64_t)(rf_clock_seconds() * 1000);
}

static bool step(service *s, rf_core_event event, rf_error *err) {
    return rf_core_step(s->core, event, now_ms(s), err);
}

static bool act(void *context, const rf_core_action *action, rf_error *err) {
    service *s = context;
    if (action->kind != RF_DO_REFUSE)
        return rf_ledger_apply(&s->ledger, action, err);
    rf_error taken;
    rf_admission_fail_taken(action->job->labels.id, &taken);
    return rf_ledger_refuse(&s->ledger, &s->request, action->job->labels.id, taken.message, err);
}

static bool prepare(service *s, rf_request *request, rf_job *job, rf_error *err) {
    const rf_kafka_message *message = &s->request;
    if (!rf_request_parse(message->value, message->size, NULL, request, err))
        return false;
    /* The same id again, should the message be read twice. */
    if (!*request->labels.id)
        snprintf(request->labels.id, sizeof request->labels.id, "job-%" PRId64 "-%" PRId64,
                 message->timestamp_ms, message->offset);
    /* A job that exists doesn't depend on what its model's name means today. */
    if (rf_core_find(s->core, request->labels.id)) {
        *job = (rf_job){.labels = request->labels, .digest = request->digest};
        return true;
    }
    if (!rf_admission_pin(s->ledger.store, request, &s->model, err) ||
        !rf_admission_prepare(request, &s->model, rf_inputs_in_store(&s->inputs), job, err))
        return false;
    job->order = message->offset;
    return true;
}

static bool admit(service *s, rf_error *err) {
    rf_request request;
    rf_job job;
    bool ok;
    if (prepare(s, &request, &job, err))
        ok = step(s, (rf_core_event){RF_ON_ADMIT, .job = &job}, err);
    else
        ok = err->kind == RF_INVALID &&
             rf_ledger_refuse(&s->ledger, &s->request, request.labels.id, err->message, err);
    rf_request_free(&request);
    return ok;
}

/* Stops early in a flood, so that workers are not kept waiting. */
static bool take_requests(service *s, rf_error *err) {
    int64_t deadline_ms = now_ms(s) + INTAKE_MS;
    for (int wait_ms = POLL_MS; now_ms(s) < deadline_ms; wait_ms = 0) {
        if (!rf_kafka_read(s->requests, wait_ms, &s->request, err))
            return false;
        if (!s->request.value)
            break;
        if (!admit(s, err))
            return false;
    }
    return true;
}

/* Here and below, a report that can't be read is no sign of life: its sender will be dropped. */
static bool hear_task(void *context, const char *record, rf_error *err) {
    rf_task_report report = {0};
    return !rf_record_decode(&rf_task_report_format, record, strlen(record), &report, err) ||
           step(context, (rf_core_event){RF_ON_TASK, .task = &report}, err);
}

static bool hear_worker(void *context, const char *record, rf_error *err) {
    rf_worker_report report = {0};
    return !rf_record_decode(&rf_worker_report_format, record, strlen(record), &report, err) ||
           step(context, (rf_core_event){RF_ON_WORKER, .worker = &report}, err);
}

/* The tick is dated before the listening, so that the time which acting on one report takes is
 * never held against another's sender. */
static bool decide(service *s, rf_error *err) {
    int64_t listened_ms = now_ms(s);
    return rf_live_check_lead(s->ledger.live, err) &&
           rf_live_each(s->ledger.live, RF_LIVE_TASK_REPORTS, hear_task, s, err) &&
           rf_live_each(s->ledger.live, RF_LIVE_WORKERS, hear_worker, s, err) &&
           rf_core_step(s->core, (rf_core_event){.kind = RF_ON_TICK}, listened_ms, err);
}

/* A request's offset is committed only once Kafka has its job or its dead letter. */
static bool settle_mail(service *s, rf_error *err) {
    return rf_live_deliver(s->ledger.live, s->writer, err) && rf_kafka_commit(s->requests, err);
}

static bool open_core(service *s, rf_error *err) {
    rf_core_config config = {.lease_ms = s->config->lease_ms,
                             .retry_ms = s->config->retry_ms,
                             .max_attempts = s->config->max_attempts,
                             .act = act,
                             .context = s};
    s->core = rf_entropy(&config.seed, err) ? rf_core_open(&config, err) : NULL;
    return s->core != NULL;
}

static bool begin_term(service *s, rf_error *err) {
    const rf_farm *farm = &s->config->farm;
    if (!rf_live_lead(s->ledger.live, s->nonce, !s->has_led, err))
        return false;
    s->has_led = true;
    s->writer = rf_farm_open_writer(farm, err);
    if (!s->writer || !open_core(s, err) ||
        !rf_ledger_restore(&s->ledger, farm, s->core, now_ms(s), err))
        return false;
    s->requests = rf_farm_open_reader(farm, RF_TOPIC_REQUESTS, 0, RF_KAFKA_FROM_COMMITTED, err);
    return s->requests && decide(s, err);
}

static bool run_term(service *s, rf_error *err) {
    bool ok = begin_term(s, err);
    if (ok) {
        rf_log(RF_LOG_INFO, "the scheduler is ready");
        rf_http_set_health(s->http, NULL);
    }
    while (ok && !rf_stop_requested())
        ok = take_requests(s, err) && decide(s, err) && settle_mail(s, err);
    rf_kafka_reader_close(s->requests);
    rf_kafka_writer_close(s->writer);
    rf_core_close(s->core);
    s->requests = NULL;
    s->writer = NULL;
    s->core = NULL;
    return ok;
}

static bool run_terms(service *s, rf_error *err) {
    while (!run_term(s, err)) {
        if (err->kind != RF_TRANSIENT)
            return false;
        rf_log(RF_LOG_WARNING, "%s; trying again", err->message);
        rf_http_set_health(s->http, err->message);
        if (!rf_stop_sleep(PAUSE_MS))
            break;
    }
    return true;
}

bool rf_scheduler_serve(const rf_scheduler_config *config, rf_http *http, rf_error *err) {
    service s = {.config = config, .http = http};
    s.epoch_ms = rf_clock_unix_ms() - now_ms(&s);
    s.ledger.live = rf_live_open(&config->farm, err);
    s.ledger.store = s.ledger.live ? rf_store_open(config->farm.store, err) : NULL;
    s.inputs.store = s.ledger.store;
    bool ok = s.ledger.store && rf_entropy(&s.nonce, err) && run_terms(&s, err);
    rf_manifest_free(&s.model.manifest);
    rf_store_close(s.ledger.store);
    rf_live_close(s.ledger.live);
    return ok;
}
