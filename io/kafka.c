#include "io/kafka.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "base/stop.h"
#include "base/text.h"

#include <librdkafka/rdkafka.h>
#include <string.h>

#define TIMEOUT_TEXT "10000"
enum { TIMEOUT_MS = 10000, RETRY_MS = 100, RECOMMIT_SECONDS = 5 };
enum { PROBE_TIMEOUT_MS = 5000 }; /* so that a leader which is cut off resigns within 10 s */

typedef struct {
    const char *name, *value;
} setting;

typedef struct {
    rd_kafka_t *handle;
    char brokers[256];
    char complaint[256];           /* the library's last, which says more than a timeout does */
    rd_kafka_resp_err_t delivered; /* the first failure, if any */
} client;

struct rf_kafka_writer {
    client client;
};

struct rf_kafka_reader {
    client client;
    rd_kafka_topic_partition_list_t *position; /* one entry: the next offset to read */
    rd_kafka_message_t *last;
    int64_t committed;
    double commit_at; /* the same again, on the steady clock */
};

static bool check(client *c, rd_kafka_resp_err_t code, const char *action, const char *topic,
                  rf_error *err) {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
        return true;
    rd_kafka_poll(c->handle, 0);
    return rf_fail(err, RF_TRANSIENT, "Kafka at %s: cannot %s %s: %s", c->brokers, action, topic,
                   *c->complaint ? c->complaint : rd_kafka_err2str(code));
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *opaque) {
    (void)handle;
    client *c = opaque;
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) /* a summary that would hide the cause */
        RF_TEXT_SET(c->complaint, reason);
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    (void)handle;
    client *c = opaque;
    if (!c->delivered)
        c->delivered = message->err;
}

static bool open_client(client *c, rd_kafka_type_t type, const char *brokers,
                        const setting *settings, rf_error *err) {
    RF_TEXT_SET(c->brokers, brokers);
    char cause[256];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, c);
    rd_kafka_conf_set_log_cb(conf, NULL); /* whoever handles an error logs it */
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (type == RD_KAFKA_PRODUCER)
        rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    bool ok = !rd_kafka_conf_set(conf, "bootstrap.servers", brokers, cause, sizeof cause) &&
              !rd_kafka_conf_set(conf, "socket.nagle.disable", "true", cause, sizeof cause);
    for (const setting *s = settings; ok && s->name; s++)
        ok = !rd_kafka_conf_set(conf, s->name, s->value, cause, sizeof cause);
    c->handle = ok ? rd_kafka_new(type, conf, cause, sizeof cause) : NULL;
    if (c->handle)
        return true;
    rd_kafka_conf_destroy(conf);
    return rf_fail(err, RF_FATAL, "Kafka at %s: %s", brokers, cause);
}

rf_kafka_writer *rf_kafka_writer_open(const char *brokers, rf_error *err) {
    static const setting settings[] = {
        {"enable.idempotence", "true"},
        {"message.timeout.ms", TIMEOUT_TEXT},
        {"allow.auto.create.topics", "false"},
        {0},
    };
    rf_kafka_writer *writer = rf_calloc(1, sizeof *writer, err);
    if (writer && open_client(&writer->client, RD_KAFKA_PRODUCER, brokers, settings, err))
        return writer;
    free(writer);
    return NULL;
}

/* 0 while the topic is missing. */
static bool count_partitions(client *c, const char *name, int timeout_ms, int *count,
                             rf_error *err) {
    rd_kafka_topic_t *topic = rd_kafka_topic_new(c->handle, name, NULL);
    if (!topic)
        return check(c, rd_kafka_last_error(), "look up", name, err);
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = rd_kafka_metadata(c->handle, false, topic, &metadata, timeout_ms);
    rd_kafka_topic_destroy(topic);
    if (!check(c, code, "look up", name, err))
        return false;
    *count = metadata->topic_cnt == 1 ? metadata->topics[0].partition_cnt : 0;
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static rd_kafka_resp_err_t creation_result(rd_kafka_event_t *event) {
    if (!event || rd_kafka_event_error(event))
        return event ? rd_kafka_event_error(event) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    size_t count;
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[0]);
    return code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
}

static bool create_topic(client *c, const rf_kafka_topic *topic, rf_error *err) {
    enum { BROKERS_REPLICATION = -1 };
    char cause[256];
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(topic->name, topic->partitions,
                                                        BROKERS_REPLICATION, cause, sizeof cause);
    if (!wanted)
        return rf_fail(err, RF_FATAL, "cannot create %s: %s", topic->name, cause);
    rd_kafka_NewTopic_set_config(wanted, "cleanup.policy", topic->compacted ? "compact" : "delete");
    rd_kafka_queue_t *replies = rd_kafka_queue_new(c->handle);
    rd_kafka_CreateTopics(c->handle, &wanted, 1, NULL, replies);
    rd_kafka_event_t *event = rd_kafka_queue_poll(replies, TIMEOUT_MS);
    rd_kafka_resp_err_t code = creation_result(event);
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(replies);
    rd_kafka_NewTopic_destroy(wanted);
    return check(c, code, "create", topic->name, err);
}

bool rf_kafka_ensure_topic(rf_kafka_writer *writer, const rf_kafka_topic *topic, rf_error *err) {
    client *c = &writer->client;
    int count = 0;
    if (!count_partitions(c, topic->name, TIMEOUT_MS, &count, err))
        return false;
    if (count == 0)
        return create_topic(c, topic, err);
    return count == topic->partitions ||
           rf_fail(err, RF_FATAL, "the topic %s has %d partitions, and must have %d", topic->name,
                   count, topic->partitions);
}

bool rf_kafka_probe(rf_kafka_writer *writer, const char *topic, rf_error *err) {
    client *c = &writer->client;
    rd_kafka_poll(c->handle, 0); /* or complaints would pile up */
    c->complaint[0] = '\0';
    int count;
    return count_partitions(c, topic, PROBE_TIMEOUT_MS, &count, err);
}

bool rf_kafka_flush(rf_kafka_writer *writer, rf_error *err) {
    client *c = &writer->client;
    rd_kafka_resp_err_t code = rd_kafka_flush(c->handle, TIMEOUT_MS);
    if (!check(c, c->delivered ? c->delivered : code, "deliver", "messages", err))
        return false;
    c->complaint[0] = '\0'; /* whatever it was has passed */
    return true;
}

bool rf_kafka_send(rf_kafka_writer *writer, const char *topic, int partition, const char *key,
                   const char *value, rf_error *err) {
    for (;;) {
        rd_kafka_resp_err_t code =
            rd_kafka_producev(writer->client.handle, RD_KAFKA_V_TOPIC(topic),
                              RD_KAFKA_V_PARTITION(partition), RD_KAFKA_V_KEY(key, strlen(key)),
                              RD_KAFKA_V_VALUE((void *)value, value ? strlen(value) : 0),
                              RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END);
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL)
            return check(&writer->client, code, "write to", topic, err);
        if (!rf_kafka_flush(writer, err))
            return false;
    }
}

void rf_kafka_writer_close(rf_kafka_writer *writer) {
    if (writer)
        rd_kafka_destroy(writer->client.handle);
    free(writer);
}

/* A topic that was just created needs a moment to get its leader. */
static bool find_end(client *c, const char *topic, int partition, int64_t *end, rf_error *err) {
    double deadline = rf_clock_seconds() + TIMEOUT_MS / 1000.0;
    int64_t first;
    rd_kafka_resp_err_t code;
    do
        code =
            rd_kafka_query_watermark_offsets(c->handle, topic, partition, &first, end, TIMEOUT_MS);
    while (code && rf_clock_seconds() < deadline && rf_stop_sleep(RETRY_MS));
    return check(c, code, "find the end of", topic, err);
}

bool rf_kafka_find_end(rf_kafka_writer *writer, const char *topic, int partition, int64_t *end,
                       rf_error *err) {
    return find_end(&writer->client, topic, partition, end, err);
}

/* Only once: after a second assignment, messages that the first had fetched may still come. */
static bool seek_start(rf_kafka_reader *reader, const char *topic, int partition,
                       rf_kafka_start start, rf_error *err) {
    reader->position = rd_kafka_topic_partition_list_new(1);
    int64_t *offset =
        &rd_kafka_topic_partition_list_add(reader->position, topic, partition)->offset;
    /* Also for the other starts: it proves that the partition is ready to be read. */
    if (!find_end(&reader->client, topic, partition, offset, err))
        return false;
    if (start == RF_KAFKA_NOWHERE)
        return true;
    if (start == RF_KAFKA_FROM_COMMITTED)
        *offset = RD_KAFKA_OFFSET_STORED;
    else if (start != RF_KAFKA_FROM_NOW)
        *offset = start > 0 ? start : RD_KAFKA_OFFSET_BEGINNING;
    rd_kafka_resp_err_t code = rd_kafka_assign(reader->client.handle, reader->position);
    return check(&reader->client, code, "read", topic, err);
}

rf_kafka_reader *rf_kafka_reader_open(const char *brokers, const char *topic, int partition,
                                      rf_kafka_start start, rf_error *err) {
    const setting settings[] = {
        {"group.id", topic},
        {"enable.auto.commit", "false"},
        {"auto.offset.reset", "earliest"},
        {"enable.partition.eof", "true"},
        {"session.timeout.ms", TIMEOUT_TEXT}, /* bounds a commit's wait for the coordinator */
        {"fetch.queue.backoff.ms", "10"},
        {0},
    };
    rf_kafka_reader *reader = rf_calloc(1, sizeof *reader, err);
    if (reader && open_client(&reader->client, RD_KAFKA_CONSUMER, brokers, settings, err) &&
        seek_start(reader, topic, partition, start, err))
        return reader;
    rf_kafka_reader_close(reader);
    return NULL;
}

static void drop_last(rf_kafka_reader *reader) {
    if (reader->last)
        rd_kafka_message_destroy(reader->last);
    reader->last = NULL;
}

bool rf_kafka_read(rf_kafka_reader *reader, int timeout_ms, rf_kafka_message *message,
                   rf_error *err) {
    drop_last(reader);
    rd_kafka_poll(reader->client.handle, 0); /* or complaints would pile up */
    rd_kafka_message_t *got = reader->last =
        rd_kafka_consumer_poll(reader->client.handle, timeout_ms);
    *message = (rf_kafka_message){.caught_up = got && got->err == RD_KAFKA_RESP_ERR__PARTITION_EOF};
    rd_kafka_topic_partition_t *at = &reader->position->elems[0];
    if (!got)
        return true;
    if (message->caught_up) {
        at->offset = got->offset;
        return true;
    }
    if (!check(&reader->client, got->err, "read", at->topic, err))
        return false;
    *message = (rf_kafka_message){.value = got->payload ? got->payload : "",
                                  .size = got->len,
                                  .key = got->key ? got->key : "",
                                  .key_size = got->key_len,
                                  .offset = got->offset,
                                  .timestamp_ms = RF_MAX(rd_kafka_message_timestamp(got, NULL), 0)};
    at->offset = got->offset + 1;
    return true;
}

int64_t rf_kafka_position(const rf_kafka_reader *reader) {
    return reader->position->elems[0].offset;
}

bool rf_kafka_commit(rf_kafka_reader *reader, int64_t position, rf_error *err) {
    if (position <= 0 || (position == reader->committed && rf_clock_seconds() < reader->commit_at))
        return true;
    rd_kafka_topic_partition_list_t *place = rd_kafka_topic_partition_list_copy(reader->position);
    place->elems[0].offset = position;
    rd_kafka_resp_err_t code = rd_kafka_commit(reader->client.handle, place, false);
    rd_kafka_topic_partition_list_destroy(place);
    if (!check(&reader->client, code, "commit in", reader->position->elems[0].topic, err))
        return false;
    reader->committed = position;
    reader->commit_at = rf_clock_seconds() + RECOMMIT_SECONDS;
    return true;
}

bool rf_kafka_find_committed(rf_kafka_reader *reader, int64_t *position, rf_error *err) {
    rd_kafka_topic_partition_list_t *place = rd_kafka_topic_partition_list_copy(reader->position);
    rd_kafka_resp_err_t code = rd_kafka_committed(reader->client.handle, place, TIMEOUT_MS);
    *position = code || place->elems[0].err ? 0 : place->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(place);
    return check(&reader->client, code, "find what is committed in",
                 reader->position->elems[0].topic, err);
}

void rf_kafka_reader_close(rf_kafka_reader *reader) {
    if (!reader)
        return;
    drop_last(reader);
    if (reader->position)
        rd_kafka_topic_partition_list_destroy(reader->position);
    if (reader->client.handle)
        rd_kafka_destroy(reader->client.handle);
    free(reader);
}
