#include "scheduler/api/mailroom.h"

#include "base/clock.h"
#include "base/stop.h"

#include <string.h>
#include <time.h>

enum { POLL_MS = 20, RETRY_MS = 250, TURN_SECONDS = 15, PATIENCE_SECONDS = 60 };

typedef struct {
    rf_mailroom *room;
    const rf_message *messages;
    size_t count;
    rf_delivery *delivery;
    int64_t first, end;           /* offsets between which the messages lie */
    int64_t dead_first, dead_end; /* and their dead letters */
    bool is_committed;
} errand;

void rf_mailroom_close(rf_mailroom *room) {
    rf_kafka_reader_close(room->requests);
    rf_kafka_writer_close(room->writer);
    room->requests = NULL;
    room->writer = NULL;
}

static bool connect_clients(rf_mailroom *room, rf_error *err) {
    if (room->writer)
        return true;
    room->writer = rf_farm_open_writer(room->farm, err);
    if (room->writer)
        room->requests =
            rf_farm_open_reader(room->farm, RF_TOPIC_REQUESTS, 0, RF_KAFKA_NOWHERE, err);
    return room->requests != NULL;
}

/* While Kafka is away each turn takes ten seconds, so the line must not be waited out. */
static bool take_turn(errand *e, bool (*step)(errand *, rf_error *), rf_error *err) {
    struct timespec deadline = {.tv_sec = time(NULL) + TURN_SECONDS};
    if (pthread_mutex_timedlock(&e->room->lock, &deadline) != 0)
        return rf_fail(err, RF_TRANSIENT, "Kafka at %s does not answer", e->room->farm->kafka);
    bool ok = (!rf_stop_requested() || rf_fail(err, RF_STOPPED, "the scheduler is stopping")) &&
              connect_clients(e->room, err) && step(e, err);
    if (!ok)
        rf_mailroom_close(e->room);
    pthread_mutex_unlock(&e->room->lock);
    return ok;
}

static bool find_end(const errand *e, rf_topic topic, int64_t *end, rf_error *err) {
    return rf_kafka_find_end(e->room->writer, rf_farm_topic(e->room->farm, topic).text, 0, end,
                             err);
}

static bool send_all(errand *e, rf_error *err) {
    rf_kafka_writer *writer = e->room->writer;
    rf_topic_name topic = rf_farm_topic(e->room->farm, RF_TOPIC_REQUESTS);
    bool ok = find_end(e, RF_TOPIC_DEAD, &e->dead_first, err) &&
              find_end(e, RF_TOPIC_REQUESTS, &e->first, err);
    e->delivery->may_be_sent = ok;
    for (const rf_message *m = e->messages; ok && m < e->messages + e->count; m++)
        ok = rf_kafka_send(writer, topic.text, 0, m->id, m->text, err);
    return ok && rf_kafka_flush(writer, err) && find_end(e, RF_TOPIC_REQUESTS, &e->end, err);
}

/* An offset is committed only once Kafka has the message's effects, or its dead letter. */
static bool look_for_commit(errand *e, rf_error *err) {
    int64_t committed;
    if (!rf_kafka_find_committed(e->room->requests, &committed, err))
        return false;
    e->is_committed = committed >= e->end && find_end(e, RF_TOPIC_DEAD, &e->dead_end, err) &&
                      find_end(e, RF_TOPIC_JOBS, &e->delivery->jobs_end, err);
    return e->is_committed || committed < e->end;
}

/* Through failures too: a broker that has just started can't answer this for a while. */
static bool await_commit(errand *e, rf_error *err) {
    for (double deadline = rf_clock_seconds() + PATIENCE_SECONDS; !e->is_committed;) {
        if (rf_clock_seconds() > deadline)
            return rf_fail(err, RF_TRANSIENT, "no scheduler took it within %d s", PATIENCE_SECONDS);
        rf_stop_sleep(POLL_MS);
        if (take_turn(e, look_for_commit, err))
            continue;
        if (err->kind != RF_TRANSIENT || rf_clock_seconds() > deadline)
            return false;
        rf_stop_sleep(RETRY_MS);
    }
    return true;
}

/* Others' messages may lie between these. */
static bool concerns(const errand *e, const rf_dead_letter *letter) {
    if (letter->offset < e->first || letter->offset >= e->end)
        return false;
    for (const rf_message *m = e->messages; m < e->messages + e->count; m++)
        if (strcmp(m->id, letter->id) == 0 &&
            strncmp(m->text, letter->message, strlen(letter->message)) == 0)
            return true;
    return false;
}

static bool read_letters(const errand *e, rf_error *err) {
    rf_kafka_reader *dead =
        rf_farm_open_reader(e->room->farm, RF_TOPIC_DEAD, 0, e->dead_first, err);
    double deadline = rf_clock_seconds() + TURN_SECONDS;
    bool ok = dead != NULL;
    while (ok && rf_kafka_position(dead) < e->dead_end && !*e->delivery->letter.reason) {
        rf_kafka_message message;
        rf_dead_letter letter = {0};
        ok = (rf_clock_seconds() < deadline ||
              rf_fail(err, RF_TRANSIENT, "Kafka does not hand out the dead letters")) &&
             rf_kafka_read(dead, POLL_MS, &message, err);
        if (ok && message.value &&
            rf_record_decode(&rf_dead_letter_format, message.value, message.size, &letter, err) &&
            concerns(e, &letter))
            e->delivery->letter = letter;
    }
    rf_kafka_reader_close(dead);
    return ok;
}

bool rf_mailroom_deliver(rf_mailroom *room, const rf_message *messages, size_t count,
                         rf_delivery *delivery, rf_error *err) {
    *delivery = (rf_delivery){0};
    errand e = {room, messages, count, .delivery = delivery};
    return take_turn(&e, send_all, err) && await_commit(&e, err) &&

           (e.dead_end == e.dead_first || read_letters(&e, err));
}
