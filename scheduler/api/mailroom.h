/* Sends messages to the requests topic, and learns what the leading scheduler made of them. Threads
 * share its two Kafka clients, which are slow to open. */
#ifndef RF_SCHEDULER_API_MAILROOM_H
#define RF_SCHEDULER_API_MAILROOM_H

#include "io/farm.h"
#include "proto/dead_letter.h"

#include <pthread.h>

/* Starts zeroed but for the first two. */
typedef struct {
    const rf_farm *farm;
    pthread_mutex_t lock;
    rf_kafka_writer *writer;
    rf_kafka_reader *requests;
} rf_mailroom;

typedef struct {
    const char *id; /* of its job, or "" */
    char *text;
} rf_message;

typedef struct {
    bool may_be_sent;      /* set even after a failure */
    int64_t jobs_end;      /* the jobs topic has all their effects before this offset */
    rf_dead_letter letter; /* of the first that was refused; with no reason if none was */
} rf_delivery;

/* Returns once a scheduler has dealt with them for good, or has failed to for a minute. */
bool rf_mailroom_deliver(rf_mailroom *room, const rf_message *messages, size_t count,
                         rf_delivery *delivery, rf_error *err);
void rf_mailroom_close(rf_mailroom *room);

#endif
