/* Carries one outbox to Kafka. It also finds out when Kafka is out of reach, which to a reader
 * looks like a farm with no requests. */
#ifndef RF_SCHEDULER_COURIER_H
#define RF_SCHEDULER_COURIER_H

#include "io/live_leader.h"
#include "scheduler/aide.h"

enum { RF_PROBE_MS = 2000 };

/* Starts zeroed. Stop it even if it failed to start. Ring its aide's bell when there is mail. */
typedef struct {
    rf_aide aide;
    /* Its owner sets `posted` to mark all that is in the outbox by then. `delivered` takes the same
     * value once Kafka has that. */
    _Atomic int64_t posted, delivered;
    /* Its owner sets this once Redis has all jobs. It then keeps the replay offset current. */
    atomic_bool follows_jobs;

    rf_outbox outbox;
    rf_live *live;
    rf_kafka_writer *writer;
    rf_topic_name probed, jobs;
    int64_t replay_offset;
    double probe_at; /* on the steady clock */
} rf_courier;

/* It begins with what the last leader left. */
bool rf_courier_start(rf_courier *courier, const rf_farm *farm, rf_lead_claim claim,
                      rf_outbox outbox, rf_error *err);
void rf_courier_stop(rf_courier *courier);

#endif
