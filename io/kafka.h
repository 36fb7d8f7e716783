/* Writing to Kafka, and reading one partition of it. Each object is for one thread at a time.
 * A call that can't reach the brokers fails with RF_TRANSIENT within about ten seconds.
 * Close a writer that has failed: it may have forgotten its brokers for good. */
#ifndef RF_IO_KAFKA_H
#define RF_IO_KAFKA_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    int partitions;
    bool compacted;
} rf_kafka_topic;

typedef struct {
    int partitions, replicas; /* both 0 while the topic is missing */
} rf_kafka_layout;

typedef struct rf_kafka_writer rf_kafka_writer;

/* Borrows `brokers`: host:port, or several with commas. Further properties, such as those of TLS
 * and SASL, come from the environment, as io/kafka_settings.h says. Sends nothing yet. */
rf_kafka_writer *rf_kafka_writer_open(const char *brokers, rf_error *err);
/* Creates the topic if it is missing. One with another number of partitions is RF_FATAL, as is a
 * refused password, certificate or permission. */
bool rf_kafka_ensure_topic(rf_kafka_writer *writer, const rf_kafka_topic *topic, rf_error *err);
bool rf_kafka_look_up(rf_kafka_writer *writer, const char *topic, rf_kafka_layout *layout,
                      rf_error *err);
/* The topic's cleanup.policy, such as "compact". */
bool rf_kafka_find_policy(rf_kafka_writer *writer, const char *topic, char *policy, size_t size,
                          rf_error *err);
/* Whether a broker answers a question about the topic. */
bool rf_kafka_probe(rf_kafka_writer *writer, const char *topic, rf_error *err);
/* The offset after all that the partition holds. */
bool rf_kafka_find_end(rf_kafka_writer *writer, const char *topic, int partition, int64_t *end,
                       rf_error *err);
/* Queues a copy of the message, whose value may be NULL. A partition keeps their order. */
bool rf_kafka_send(rf_kafka_writer *writer, const char *topic, int partition, const char *key,
                   const char *value, rf_error *err);
/* Waits until every in-sync replica has all that was sent. */
bool rf_kafka_flush(rf_kafka_writer *writer, rf_error *err);
/* Drops what was not flushed. Accepts NULL. */
void rf_kafka_writer_close(rf_kafka_writer *writer);

/* An offset, or one of these. One that the partition lacks stands for its start. */
typedef int64_t rf_kafka_start;
enum {
    RF_KAFKA_FROM_NOW = -1,       /* what is written once the reader is open */
    RF_KAFKA_FROM_COMMITTED = -2, /* the start, if nothing was committed */
    RF_KAFKA_NOWHERE = -3,        /* reads nothing, and serves only to find what is committed */
};

/* Valid until the reader's next call. */
typedef struct {
    const char *value; /* with no NUL after it; NULL if no message came */
    size_t size;
    const char *key; /* with no NUL either */
    size_t key_size;
    int64_t offset, timestamp_ms;
    bool caught_up; /* no message came because all have been read */
} rf_kafka_message;

/* It is assigned its partition and joins no group, so it may pause for hours between reads. */
typedef struct rf_kafka_reader rf_kafka_reader;

/* Offsets are committed for a group that has the topic's name. */
rf_kafka_reader *rf_kafka_reader_open(const char *brokers, const char *topic, int partition,
                                      rf_kafka_start start, rf_error *err);
/* A broker that is away only delays messages: the reader reconnects by itself. */
bool rf_kafka_read(rf_kafka_reader *reader, int timeout_ms, rf_kafka_message *message,
                   rf_error *err);
/* The offset after all that was read; not above 0 until it is known. */
int64_t rf_kafka_position(const rf_kafka_reader *reader);
/* Records that the messages before such a position have been dealt with. Call it while none come,
 * too: Kafka forgets an offset that is not committed again within offsets.retention.minutes. */
bool rf_kafka_commit(rf_kafka_reader *reader, int64_t position, rf_error *err);
/* What any reader of the partition last committed; not above 0 if none has. */
bool rf_kafka_find_committed(rf_kafka_reader *reader, int64_t *position, rf_error *err);
/* Accepts NULL. */
void rf_kafka_reader_close(rf_kafka_reader *reader);

#endif
