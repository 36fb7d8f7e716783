/* The service has one way to recover. A term connects, stands by until it has the lead, restores
 * the core from what was recorded, and runs until anything fails. Then it resigns, and the next
 * term starts over, as a new process would. */
#include "scheduler/service.h"

#include "base/clock.h"
#include "base/entropy.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/stop.h"
#include "scheduler/lead.h"
#include "scheduler/ledger.h"
#include "scheduler/store_inputs.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { POLL_MS = 50, INTAKE_MS = 200, PAUSE_MS = 1000, CLAIM_MS = 100, PROBE_MS = 2000 };

typedef struct {
    const rf_scheduler_config *config;
    rf_http *http;
    rf_ledger ledger;
    int64_t epoch_ms; /* what makes the steady clock a date */
    rf_pinned_model model;
    rf_store_inputs inputs;

    /* Of the term. */
    rf_lead *lead;
    rf_core *core;
    rf_kafka_writer *writer;
    rf_kafka_reader *requests;
    rf_kafka_message request; /* the one being admitted */
    rf_bookmark bookmark;
    int64_t probe_at_ms;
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

/* Kafka sends old requests again once it has forgotten the committed offset, and one that was
 * refused then might be admitted now. The timestamp tells them from those of a topic made anew. */
static bool was_dealt_with(const service *s) {
    return s->request.offset < s->bookmark.next_offset &&
           s->request.timestamp_ms <= s->bookmark.newest_ms;
}

/* Stops early in a flood, so that workers are not kept waiting. */
static bool take_requests(service *s, rf_error *err) {
    int64_t deadline_ms = now_ms(s) + INTAKE_MS;
    bool took_any = false;
    for (int wait_ms = POLL_MS; now_ms(s) < deadline_ms; wait_ms = 0) {
        if (!rf_kafka_read(s->requests, wait_ms, &s->request, err))
            return false;
        if (!s->request.value)
            break;
        if (was_dealt_with(s))
            continue;
        if (!admit(s, err))
            return false;
        s->bookmark.next_offset = s->request.offset + 1;
        s->bookmark.newest_ms = RF_MAX(s->bookmark.newest_ms, s->request.timestamp_ms);
        took_any = true;
    }
    return !took_any || rf_live_save_bookmark(s->ledger.live, s->bookmark, err);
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

/* To a reader, a Kafka that is out of reach looks like one with no requests. A scheduler that is
 * cut off from it must find that out, and leave the lead to another. */
static bool probe_kafka(service *s, rf_error *err) {
    if (now_ms(s) < s->probe_at_ms)
        return true;
    rf_topic_name requests = rf_farm_topic(&s->config->farm, RF_TOPIC_REQUESTS);
    bool ok = rf_kafka_probe(s->writer, requests.text, err);
    s->probe_at_ms = now_ms(s) + PROBE_MS;
    return ok;
}

static bool stand_by(service *s, rf_lead_claim claim, rf_error *err) {
    rf_log(RF_LOG_INFO, "another scheduler has the lead; standing by");
    rf_http_set_role(s->http, "standing by");
    for (bool won = false; !won;) {
        if (!rf_stop_sleep(CLAIM_MS))
            return rf_fail(err, RF_STOPPED, "the scheduler is stopping");
        if (!probe_kafka(s, err) || !rf_live_claim_lead(s->ledger.live, claim, &won, err))
            return false;
    }
    rf_log(RF_LOG_INFO, "taking over");
    rf_http_set_role(s->http, "taking over");
    return true;
}

/* A new nonce for each term fences off whatever the last one still has on its way to Redis. */
static bool take_lead(service *s, rf_error *err) {
    rf_lead_claim claim = {.lease_ms = s->config->lead_ms};
    bool won;
    if (!rf_entropy(&claim.nonce, err) || !rf_live_claim_lead(s->ledger.live, claim, &won, err) ||
        (!won && !stand_by(s, claim, err)))
        return false;
    s->lead = rf_lead_keep(&s->config->farm, claim, err);
    return s->lead != NULL;
}

/* Kafka comes first, so that a scheduler which can't reach it never claims the lead. */
static bool begin_term(service *s, rf_error *err) {
    const rf_farm *farm = &s->config->farm;
    s->writer = rf_farm_open_writer(farm, err);
    if (!s->writer || !take_lead(s, err) || !open_core(s, err) ||
        !rf_ledger_restore(&s->ledger, farm, s->core, now_ms(s), err) ||
        !rf_live_get_bookmark(s->ledger.live, &s->bookmark, err))
        return false;
    s->requests = rf_farm_open_reader(farm, RF_TOPIC_REQUESTS, 0, RF_KAFKA_FROM_COMMITTED, err);
    return s->requests && decide(s, err);
}

static void end_term(service *s) {
    rf_lead_resign(s->lead);
    rf_kafka_reader_close(s->requests);
    rf_kafka_writer_close(s->writer);
    rf_core_close(s->core);
    s->lead = NULL;
    s->requests = NULL;
    s->writer = NULL;
    s->core = NULL;
}

static bool run_term(service *s, rf_error *err) {
    bool ok = begin_term(s, err);
    if (ok) {
        rf_http_set_role(s->http, "leading");
        rf_log(RF_LOG_INFO, "the scheduler is ready, and leads");
    }
    while (ok && !rf_stop_requested())
        ok = take_requests(s, err) && decide(s, err) && settle_mail(s, err) && probe_kafka(s, err);
    if (!ok)
        rf_http_set_health(s->http, err->message);
    end_term(s);
    return ok || err->kind == RF_STOPPED;
}

/* The pause is also a standby's chance to do better. */
static bool run_terms(service *s, rf_error *err) {
    while (!run_term(s, err)) {
        if (err->kind != RF_TRANSIENT)
            return false;
        if (!rf_stop_requested())
            rf_log(RF_LOG_WARNING, "%s; trying again", err->message);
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
    bool ok = s.ledger.store && run_terms(&s, err);
    rf_manifest_free(&s.model.manifest);
    rf_store_close(s.ledger.store);
    rf_live_close(s.ledger.live);
    return ok;
}
