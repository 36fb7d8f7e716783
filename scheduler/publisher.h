/* Writes the results of jobs that are over to the store, and then announces them.
 *
 * The store can't check who leads, so results are made only from verdicts that are in Redis.
 * Whatever a deposed leader may still write is then what its successor writes too. */
#ifndef RF_SCHEDULER_PUBLISHER_H
#define RF_SCHEDULER_PUBLISHER_H

#include "scheduler/aide.h"
#include "scheduler/ledger.h"

/* Starts zeroed. Stop it even if it failed to start. Ring its aide's bell after a verdict. */
typedef struct {
    rf_aide aide;
    rf_ledger ledger;
    rf_bell *mail;
} rf_publisher;

/* Publishes what the last leader had decided to before it returns. Rings `mail` for each event. */
bool rf_publisher_start(rf_publisher *publisher, const rf_farm *farm, rf_lead_claim claim,
                        rf_store *store, rf_bell *mail, rf_error *err);
void rf_publisher_stop(rf_publisher *publisher);

#endif
