#include "cli/receipt.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"
#include "proto/dead_letter.h"

#include <string.h>

enum { POLL_MS = 50, PATIENCE_SECONDS = 15 };

typedef struct {
    const rf_farm *farm;
    rf_receipt *receipts;
    size_t count;
    rf_kafka_writer *writer;
    rf_kafka_reader *requests, *dead;
    int64_t first, end; /* offsets between which the intents lie */
} errand;

static bool find_end(const errand *e, rf_topic topic, int64_t *end, rf_error *err) {
    return rf_kafka_find_end(e->writer, rf_farm_topic(e->farm, topic).text, 0, end, err);
}

static bool send_all(const errand *e, rf_error *err) {
    rf_topic_name topic = rf_farm_topic(e->farm, RF_TOPIC_REQUESTS);
    bool ok = true;
    for (size_t i = 0; ok && i < e->count; i++) {
        const rf_intent *intent = &e->receipts[i].intent;
        char *text = rf_record_encode(&rf_intent_format, intent, err);
        ok = text && rf_kafka_send(e->writer, topic.text, 0, intent->id, text, err);
        free(text);
    }
    return ok && rf_kafka_flush(e->writer, err);
}

/* An offset is committed only once Kafka has the message's effects, or its dead letter. */
static bool await_commit(errand *e, rf_error *err) {
    e->requests = rf_farm_open_reader(e->farm, RF_TOPIC_REQUESTS, 0, RF_KAFKA_FROM_NOW, err);
    if (!e->requests)
        return false;
    double warn_at = rf_clock_seconds() + PATIENCE_SECONDS;
    for (bool warned = false;; rf_stop_sleep(POLL_MS)) {
        int64_t committed;
        if (!rf_kafka_find_committed(e->requests, &committed, err))
            return false;
        if (committed >= e->end)
            return true;
        if (!warned && rf_clock_seconds() > warn_at) {
            rf_log(RF_LOG_WARNING, "no answer yet: is a scheduler running?");
            warned = true;
        }
    }
}

static bool note_letter(const errand *e, const rf_kafka_message *message, rf_error *err) {
    rf_dead_letter letter = {0};
    rf_intent refused;
    if (!rf_record_decode(&rf_dead_letter_format, message->value, message->size, &letter, err) ||
        letter.offset < e->first || letter.offset >= e->end ||
        !rf_intent_parse(letter.message, strlen(letter.message), &refused, err))
        return true;
    for (rf_receipt *r = e->receipts; r < e->receipts + e->count; r++) {
        if (!r->refusal && r->intent.action == refused.action &&
            strcmp(r->intent.id, refused.id) == 0 && strcmp(r->intent.batch, refused.batch) == 0) {
            r->refusal = rf_strdup(letter.reason, err);
            return r->refusal != NULL;
        }
    }
    return true;
}

static bool read_letters(errand *e, int64_t first, rf_error *err) {
    int64_t end;
    if (!find_end(e, RF_TOPIC_DEAD, &end, err))
        return false;
    if (end == first)
        return true;
    e->dead = rf_farm_open_reader(e->farm, RF_TOPIC_DEAD, 0, first, err);
    bool ok = e->dead != NULL;
    while (ok && rf_kafka_position(e->dead) < end) {
        rf_kafka_message message;
        ok = rf_kafka_read(e->dead, POLL_MS, &message, err) &&
             (!message.value || note_letter(e, &message, err));
    }
    return ok;
}

/* The readers come last, as they are slow to open. */
static bool send_and_wait(errand *e, rf_error *err) {
    int64_t first_letter;
    if (!find_end(e, RF_TOPIC_DEAD, &first_letter, err) ||
        !find_end(e, RF_TOPIC_REQUESTS, &e->first, err) || !send_all(e, err))
        return false;
    return (find_end(e, RF_TOPIC_REQUESTS, &e->end, err) && await_commit(e, err) &&
            read_letters(e, first_letter, err)) ||
           rf_wrap(err, "it was sent and will be carried out, but the answer is unknown");
}

bool rf_receipts_obtain(const rf_farm *farm, rf_receipt *receipts, size_t count, bool wait,
                        rf_error *err) {
    errand e = {farm, receipts, count, .writer = rf_farm_open_writer(farm, err)};
    bool ok = e.writer && (wait ? send_and_wait(&e, err) : send_all(&e, err));
    rf_kafka_reader_close(e.requests);
    rf_kafka_reader_close(e.dead);
    rf_kafka_writer_close(e.writer);
    return ok;
}
