#include "scheduler/ledger.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "proto/dead_letter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { REPLAY_TIMEOUT_MS = 10000 };

/* `extra` may be NULL. */
static bool record(const rf_ledger *ledger, const rf_job *job, const rf_mail *extra,
                   rf_error *err) {
    rf_mail mail[RF_MAX_MAIL] = {{RF_TOPIC_JOBS, 0, job->labels.id, &rf_job_format, job}};
    if (extra)
        mail[1] = *extra;
    return rf_live_save(ledger->live, job, mail, extra ? 2 : 1, err);
}

static bool announce(const rf_ledger *ledger, const rf_job *job, rf_error *err) {
    rf_mail event = {RF_TOPIC_EVENTS, 0, job->labels.id, &rf_event_format, job};
    if (!record(ledger, job, &event, err))
        return false;
    rf_log(RF_LOG_INFO, "job %s: %s%s%s", job->labels.id, rf_job_state_names[job->state],
           *job->reason ? ": " : "", job->reason);
    return true;
}

static bool assign(const rf_ledger *ledger, const rf_job *job, rf_error *err) {
    rf_task task = rf_task_of(job);
    rf_mail mail = {RF_TOPIC_TASKS, rf_farm_task_partition(task.worker), task.worker,
                    &rf_task_format, &task};
    if (!record(ledger, job, &mail, err))
        return false;
    rf_log(RF_LOG_INFO, "job %s: %s goes to %s", task.id, rf_stage_name(task.stage), task.worker);
    return true;
}

/* Only the first result counts. It may be one that a scheduler wrote just before it died. */
static bool announce_stored(const rf_ledger *ledger, const rf_job *job, const char *key,
                            rf_error *err) {
    char *text;
    size_t size;
    if (!rf_store_get(ledger->store, key, RF_MIB, &text, &size, err))
        return false;
    rf_job stored = {
        .labels.priority = job->labels.priority, .order = job->order, .stage = job->stage};
    rf_error unreadable;
    bool ours = text && rf_record_decode(&rf_result_format, text, size, &stored, &unreadable) &&
                rf_sha256_equal(&stored.digest, &job->digest) && rf_job_is_over(&stored);
    free(text);
    rf_job outcome = ours ? stored : *job;
    outcome.sequence = job->sequence;
    if (!ours) {
        outcome.state = RF_JOB_FAILED;
        outcome.video = NULL;
        RF_TEXT_SET(outcome.reason, "the store holds another request's result under this id");
    }
    bool ok = announce(ledger, &outcome, err);
    rf_job_free(&stored);
    return ok;
}

/* The store can't check who leads, so Redis gets the verdict first. Whatever a deposed leader may
 * still write to the store is then what its successor writes too. */
static bool publish_result(const rf_ledger *ledger, const rf_job *job, rf_error *err) {
    if (!rf_live_save_verdict(ledger->live, job, err))
        return false;
    char key[RF_KEY_SIZE];
    rf_job_result_key(job, key);
    char *text = rf_record_encode(&rf_result_format, job, err);
    bool won;
    bool ok = text && rf_store_create(ledger->store, key, "application/json", text, strlen(text),
                                      &won, err);
    free(text);
    return ok && (won ? announce(ledger, job, err) : announce_stored(ledger, job, key, err));
}

static bool publish(const rf_ledger *ledger, const rf_job *job, rf_error *err) {
    if (job->state != RF_JOB_DONE)
        return publish_result(ledger, job, err);
    char key[RF_KEY_SIZE];
    rf_job_output_key(job, RF_STAGE_DECODE, key);
    rf_job located = *job;
    located.video = rf_store_url(ledger->store, key, err);
    bool ok = located.video && publish_result(ledger, &located, err);
    free(located.video);
    return ok;
}

bool rf_ledger_apply(const rf_ledger *ledger, const rf_core_action *action, rf_error *err) {
    switch (action->kind) {
    case RF_DO_ANNOUNCE:
        return announce(ledger, action->job, err);
    case RF_DO_ASSIGN:
        return assign(ledger, action->job, err);
    case RF_DO_PUBLISH:
        return publish(ledger, action->job, err);
    case RF_DO_FORGET_WORKER:
        rf_log(RF_LOG_INFO, "worker %s is gone", action->worker);
        return rf_live_forget_worker(ledger->live, action->worker, err);
    case RF_DO_ORDER:
        return rf_live_order_worker(ledger->live, action->orders, err);
    default:
        return record(ledger, action->job, NULL, err);
    }
}

bool rf_ledger_refuse(const rf_ledger *ledger, const rf_kafka_message *message, const char *id,
                      const char *reason, rf_error *err) {
    rf_dead_letter letter = {.offset = message->offset, .time_ms = rf_clock_unix_ms()};
    RF_TEXT_SET(letter.id, id);
    RF_TEXT_SET(letter.reason, reason);
    rf_text_clip(letter.message, sizeof letter.message, message->value, message->size);
    rf_log(RF_LOG_WARNING, "refused the request at offset %" PRId64 ": %s", letter.offset,
           letter.reason);
    rf_mail mail = {RF_TOPIC_DEAD, 0, letter.id, &rf_dead_letter_format, &letter};
    return rf_live_save(ledger->live, NULL, &mail, 1, err);
}

typedef struct {
    rf_core *core;
    int64_t now_ms;
    rf_live *copy_to; /* NULL for jobs that come from there */
} restorer;

/* Whether to go on after a record that could not be decoded. */
static bool pass_over(const rf_error *err) {
    if (err->kind == RF_INVALID)
        rf_log(RF_LOG_WARNING, "passed over an %s", err->message);
    return err->kind == RF_INVALID;
}

static bool restore_job(const restorer *r, const char *text, size_t size, rf_error *err) {
    rf_job job = {0};
    if (!rf_record_decode(&rf_job_format, text, size, &job, err))
        return pass_over(err);
    const rf_job *known = rf_core_find(r->core, job.labels.id);
    bool ok = (known && known->sequence >= job.sequence) ||
              ((!r->copy_to || rf_live_save(r->copy_to, &job, NULL, 0, err)) &&
               rf_core_step(r->core, (rf_core_event){RF_ON_RESTORE, .job = &job}, r->now_ms, err));
    rf_job_free(&job);
    return ok;
}

static bool restore_live_job(void *context, const char *record, rf_error *err) {
    return restore_job(context, record, strlen(record), err);
}

static bool publish_verdict(void *context, const char *record, rf_error *err) {
    rf_job job = {0};
    if (!rf_record_decode(&rf_job_format, record, strlen(record), &job, err))
        return pass_over(err);
    bool ok = publish_result(context, &job, err);
    rf_job_free(&job);
    return ok;
}

static bool replay(const restorer *r, rf_kafka_reader *jobs, rf_error *err) {
    for (;;) {
        rf_kafka_message message;
        if (!rf_kafka_read(jobs, REPLAY_TIMEOUT_MS, &message, err))
            return false;
        if (!message.value)
            return message.caught_up || rf_fail(err, RF_TRANSIENT, "Kafka sends no recorded jobs");
        if (message.size > 0 && !restore_job(r, message.value, message.size, err))
            return false;
    }
}

bool rf_ledger_restore(const rf_ledger *ledger, const rf_farm *farm, rf_core *core, int64_t now_ms,
                       rf_error *err) {
    restorer r = {.core = core, .now_ms = now_ms};
    rf_ledger publisher = *ledger;
    if (!rf_live_each(ledger->live, RF_LIVE_VERDICTS, publish_verdict, &publisher, err) ||
        !rf_live_each(ledger->live, RF_LIVE_JOBS, restore_live_job, &r, err))
        return false;
    r.copy_to = ledger->live;
    rf_kafka_reader *jobs = rf_farm_open_reader(farm, RF_TOPIC_JOBS, 0, RF_KAFKA_FROM_START, err);
    bool ok = jobs && replay(&r, jobs, err);
    rf_kafka_reader_close(jobs);
    return ok;
}
