#include "io/live.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "io/lua/beat.h"
#include "io/lua/report.h"
#include "io/lua/scheduler.h"
#include "io/redis.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* In the order in which the scripts take them. */
enum {
    LEADER,
    JOBS,
    LEASES,
    REPORTS,
    WORKERS,
    OUTBOX,
    LEAD,
    VERDICTS,
    BOOKMARK,
    ORDERS,
    DRAINED,
    KEYS
};

/* A mail lies in the outbox as these words. */
enum { MAIL_TOPIC, MAIL_PARTITION, MAIL_KEY, MAIL_VALUE, MAIL_WORDS };

enum { MAX_ARGUMENTS = 5 + RF_MAX_MAIL * MAIL_WORDS, MAIL_BATCH = 256 };

typedef struct {
    char text[24];
} digits;

struct rf_live {
    rf_redis *redis;
    rf_farm farm;
    char keys[KEYS][128];
    digits nonce;
};

static digits spell(int64_t number) {
    digits d;
    snprintf(d.text, sizeof d.text, "%" PRId64, number);
    return d;
}

rf_live *rf_live_open(const rf_farm *farm, rf_error *err) {
    static const char *const names[KEYS] = {"leader",   "jobs",   "leases", "reports",
                                            "workers",  "outbox", "lead",   "verdicts",
                                            "bookmark", "orders", "drained"};
    rf_live *live = rf_calloc(1, sizeof *live, err);
    if (live)
        live->redis = rf_redis_open(farm->redis, err);
    if (!live || !live->redis) {
        free(live);
        return NULL;
    }
    live->farm = *farm;
    /* The braces keep all keys in one slot of a cluster. */
    for (int i = 0; i < KEYS; i++)
        snprintf(live->keys[i], sizeof live->keys[i], "{%s}:%s", farm->name, names[i]);
    return live;
}

void rf_live_close(rf_live *live) {
    if (live)
        rf_redis_close(live->redis);
    free(live);
}

/* Sends the script itself, so that no restart or failover can have lost it. */
static const redisReply *run(rf_live *live, const char *script, const char *const *arguments,
                             rf_error *err) {
    digits key_count = spell(KEYS);
    const char *words[3 + KEYS + MAX_ARGUMENTS + 1] = {"EVAL", script, key_count.text};
    for (int i = 0; i < KEYS; i++)
        words[3 + i] = live->keys[i];
    for (int i = 0; arguments[i]; i++)
        words[3 + KEYS + i] = arguments[i];
    return rf_redis_call(live->redis, words, err);
}

/* Copies the page's records, because a visit's own call would end the reply's life. */
static bool visit_page(const redisReply *pairs, bool (*visit)(void *, const char *, rf_error *),
                       void *context, rf_error *err) {
    size_t count = pairs->elements / 2;
    char **records = rf_calloc(count, sizeof *records, err);
    bool ok = records != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        records[i] = rf_strdup(pairs->element[2 * i + 1]->str, err);
        ok = records[i] != NULL;
    }
    for (size_t i = 0; records && i < count; i++) {
        ok = ok && visit(context, records[i], err);
        free(records[i]);
    }
    free(records);
    return ok;
}

bool rf_live_each(rf_live *live, rf_live_table table,
                  bool (*visit)(void *context, const char *record, rf_error *err), void *context,
                  rf_error *err) {
    static const int keys[] = {[RF_LIVE_JOBS] = JOBS,
                               [RF_LIVE_TASK_REPORTS] = REPORTS,
                               [RF_LIVE_WORKERS] = WORKERS,
                               [RF_LIVE_VERDICTS] = VERDICTS};
    digits cursor = spell(0);
    do {
        const char *words[] = {"HSCAN", live->keys[keys[table]], cursor.text, "COUNT", "1000",
                               NULL};
        const redisReply *page = rf_redis_call(live->redis, words, err);
        if (!page)
            return false;
        snprintf(cursor.text, sizeof cursor.text, "%s", page->element[0]->str);
        if (!visit_page(page->element[1], visit, context, err))
            return false;
    } while (strcmp(cursor.text, "0") != 0);
    return true;
}

static bool get(rf_live *live, int key, const char *id, const rf_format_spec *format, void *record,
                rf_error *err) {
    const redisReply *reply =
        rf_redis_call(live->redis, (const char *[]){"HGET", live->keys[key], id, NULL}, err);
    return reply && (reply->type == REDIS_REPLY_NIL ||
                     rf_record_decode(format, reply->str, reply->len, record, err));
}

bool rf_live_get_job(rf_live *live, const char *id, rf_job *job, rf_error *err) {
    *job = (rf_job){0};
    return get(live, JOBS, id, &rf_job_format, job, err);
}

bool rf_live_get_report(rf_live *live, const char *id, rf_task_report *report, rf_error *err) {
    *report = (rf_task_report){0};
    return get(live, REPORTS, id, &rf_task_report_format, report, err);
}

bool rf_live_report_task(rf_live *live, const rf_task_report *report, bool *accepted,
                         rf_error *err) {
    char *text = rf_record_encode(&rf_task_report_format, report, err);
    digits beat = spell(report->beat);
    const char *arguments[] = {report->id, report->lease, beat.text, text, NULL};
    const redisReply *reply = text ? run(live, report_lua, arguments, err) : NULL;
    free(text);
    *accepted = reply && reply->integer == 1;
    return reply != NULL;
}

bool rf_live_report_worker(rf_live *live, const rf_worker_report *report, rf_worker_orders *orders,
                           rf_error *err) {
    *orders = (rf_worker_orders){0};
    char *text = rf_record_encode(&rf_worker_report_format, report, err);
    const char *arguments[] = {report->id, text, report->leaving ? "1" : "0", NULL};
    const redisReply *reply = text ? run(live, beat_lua, arguments, err) : NULL;
    free(text);
    if (!reply)
        return false;
    const redisReply *record = reply->element[0];
    orders->drain = reply->element[1]->integer == 1;
    return record->len == 0 ||
           rf_record_decode(&rf_worker_orders_format, record->str, record->len, orders, err);
}

static bool run_as_leader(rf_live *live, const char *const *arguments, rf_error *err) {
    const redisReply *reply = run(live, scheduler_lua, arguments, err);
    if (!reply || reply->integer == 1)
        return reply != NULL;
    return rf_fail(err, RF_TRANSIENT, "%s",
                   reply->integer == 0 ? "another scheduler has taken over"
                                       : "Redis has lost the farm's state");
}

/* `argument` may be NULL. */
static bool operate(rf_live *live, const char *operation, const char *argument, rf_error *err) {
    return run_as_leader(live, (const char *[]){live->nonce.text, operation, argument, NULL}, err);
}

bool rf_live_claim_lead(rf_live *live, rf_lead_claim claim, bool *won, rf_error *err) {
    live->nonce = spell((int64_t)claim.nonce);
    digits lease_ms = spell(claim.lease_ms);
    const char *arguments[] = {live->nonce.text, "claim", lease_ms.text, NULL};
    const redisReply *reply = run(live, scheduler_lua, arguments, err);
    *won = reply && reply->integer == 1;
    return reply != NULL;
}

bool rf_live_renew_lead(rf_live *live, rf_lead_claim claim, rf_error *err) {
    live->nonce = spell((int64_t)claim.nonce);
    digits lease_ms = spell(claim.lease_ms);
    return operate(live, "renew", lease_ms.text, err);
}

bool rf_live_resign_lead(rf_live *live, rf_lead_claim claim, rf_error *err) {
    live->nonce = spell((int64_t)claim.nonce);
    return operate(live, "resign", NULL, err);
}

bool rf_live_check_lead(rf_live *live, rf_error *err) {
    return operate(live, "check", NULL, err);
}

bool rf_live_order_worker(rf_live *live, const rf_worker_orders *orders, rf_error *err) {
    char *record = rf_record_encode(&rf_worker_orders_format, orders, err);
    const char *arguments[] = {live->nonce.text, "order", orders->id, record, NULL};
    bool ok = record && run_as_leader(live, arguments, err);
    free(record);
    return ok;
}

bool rf_live_forget_worker(rf_live *live, const char *id, rf_error *err) {
    return operate(live, "forget", id, err);
}

bool rf_live_save_verdict(rf_live *live, const rf_job *job, rf_error *err) {
    char *record = rf_record_encode(&rf_job_format, job, err);
    const char *arguments[] = {live->nonce.text, "verdict", job->labels.id, record, NULL};
    bool ok = record && run_as_leader(live, arguments, err);
    free(record);
    return ok;
}

bool rf_live_save_bookmark(rf_live *live, rf_bookmark bookmark, rf_error *err) {
    char text[2 * sizeof(digits)];
    snprintf(text, sizeof text, "%" PRId64 " %" PRId64, bookmark.next_offset, bookmark.newest_ms);
    return operate(live, "bookmark", text, err);
}

bool rf_live_get_bookmark(rf_live *live, rf_bookmark *bookmark, rf_error *err) {
    *bookmark = (rf_bookmark){0};
    const redisReply *reply =
        rf_redis_call(live->redis, (const char *[]){"GET", live->keys[BOOKMARK], NULL}, err);
    if (reply && reply->type == REDIS_REPLY_STRING) {
        char *rest;
        bookmark->next_offset = strtoll(reply->str, &rest, 10);
        bookmark->newest_ms = strtoll(rest, NULL, 10);
    }
    return reply != NULL;
}

typedef struct {
    rf_topic_name topic;
    digits partition;
    char *value;
} envelope;

static bool seal(const rf_live *live, const rf_mail *mail, envelope *e, const char **words,
                 rf_error *err) {
    *e = (envelope){rf_farm_topic(&live->farm, mail->topic), spell(mail->partition),
                    rf_record_encode(mail->format, mail->record, err)};
    words[MAIL_TOPIC] = e->topic.text;
    words[MAIL_PARTITION] = e->partition.text;
    words[MAIL_KEY] = mail->key;
    words[MAIL_VALUE] = e->value;
    return e->value != NULL;
}

bool rf_live_save(rf_live *live, const rf_job *job, const rf_mail *mail, size_t mail_count,
                  rf_error *err) {
    const char *arguments[MAX_ARGUMENTS + 1] = {live->nonce.text, job ? "save" : "post"};
    const char **next = arguments + 2;
    char *record = job ? rf_record_encode(&rf_job_format, job, err) : NULL;
    bool ok = !job || record;
    if (job) {
        *next++ = job->labels.id;
        *next++ = record;
        *next++ = rf_job_lease(job);
    }
    envelope envelopes[RF_MAX_MAIL] = {0};
    for (size_t i = 0; ok && i < mail_count; i++)
        ok = seal(live, &mail[i], &envelopes[i], next + i * MAIL_WORDS, err);
    ok = ok && run_as_leader(live, arguments, err);
    for (size_t i = 0; i < RF_COUNT(envelopes); i++)
        free(envelopes[i].value);
    free(record);
    return ok;
}

static bool send_mail(const redisReply *words, rf_kafka_writer *writer, rf_error *err) {
    for (size_t at = 0; at + MAIL_WORDS <= words->elements; at += MAIL_WORDS) {
        redisReply **mail = words->element + at;
        int partition = (int)strtol(mail[MAIL_PARTITION]->str, NULL, 10);
        if (!rf_kafka_send(writer, mail[MAIL_TOPIC]->str, partition, mail[MAIL_KEY]->str,
                           mail[MAIL_VALUE]->str, err))
            return false;
    }
    return rf_kafka_flush(writer, err);
}

bool rf_live_deliver(rf_live *live, rf_kafka_writer *writer, rf_error *err) {
    digits last = spell(MAIL_BATCH * MAIL_WORDS - 1);
    const char *peek[] = {"LRANGE", live->keys[OUTBOX], "0", last.text, NULL};
    for (;;) {
        const redisReply *words = rf_redis_call(live->redis, peek, err);
        /* An outbox that Redis has lost looks empty too. */
        if (!words || words->elements == 0)
            return words && rf_live_check_lead(live, err);
        digits count = spell((int64_t)words->elements);
        if (!send_mail(words, writer, err) || !operate(live, "sent", count.text, err))
            return false;
    }
}
