#include "scheduler/courier.h"

#include "base/clock.h"

/* Every record in the jobs topic was in Redis first. */
static bool follow_jobs(rf_courier *courier, rf_error *err) {
    int64_t saved = courier->replay_offset, *end = &courier->replay_offset;
    return rf_kafka_find_end(courier->writer, courier->jobs.text, 0, end, err) &&
           (*end == saved || rf_live_save_replay_offset(courier->live, *end, err));
}

static bool probe(rf_courier *courier, rf_error *err) {
    if (rf_clock_seconds() < courier->probe_at)
        return true;
    courier->probe_at = rf_clock_seconds() + RF_PROBE_MS / 1000.0;
    return rf_kafka_probe(courier->writer, courier->probed.text, err) &&
           (!courier->follows_jobs || follow_jobs(courier, err));
}

static bool carry(void *context, rf_error *err) {
    rf_courier *courier = context;
    if (!probe(courier, err))
        return false;
    if (!rf_bell_wait(&courier->aide.bell, RF_PROBE_MS))
        return true;
    int64_t mark = courier->posted;
    if (!rf_live_deliver(courier->live, courier->outbox, courier->writer, err))
        return false;
    courier->delivered = mark;
    return true;
}

bool rf_courier_start(rf_courier *courier, const rf_farm *farm, rf_lead_claim claim,
                      rf_outbox outbox, rf_error *err) {
    courier->outbox = outbox;
    courier->probed = rf_farm_topic(farm, RF_TOPIC_REQUESTS);
    courier->jobs = rf_farm_topic(farm, RF_TOPIC_JOBS);
    courier->live = rf_live_open_under(farm, claim, err);
    courier->writer = courier->live ? rf_kafka_writer_open(farm->kafka, err) : NULL;
    if (!courier->writer || !rf_aide_start(&courier->aide, carry, courier, err))
        return false;
    rf_bell_ring(&courier->aide.bell);
    return true;
}

void rf_courier_stop(rf_courier *courier) {
    rf_aide_stop(&courier->aide);
    rf_kafka_writer_close(courier->writer);
    rf_live_close(courier->live);
}
