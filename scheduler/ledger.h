/* Makes the core's decisions durable: in Redis, from there in Kafka, and results in the store. */
#ifndef RF_SCHEDULER_LEDGER_H
#define RF_SCHEDULER_LEDGER_H

#include "io/live.h"
#include "io/store.h"
#include "scheduler/core/core.h"

typedef struct {
    rf_live *live;
    rf_store *store;
} rf_ledger;

/* Carries out any action but RF_DO_REFUSE. */
bool rf_ledger_apply(const rf_ledger *ledger, const rf_core_action *action, rf_error *err);
/* Sends a dead letter. `id` may be "". */
bool rf_ledger_refuse(const rf_ledger *ledger, const rf_kafka_message *message, const char *id,
                      const char *reason, rf_error *err);
/* Publishes what the last leader had decided to. Then gives a new core the jobs in Redis, and both
 * of them what only the jobs topic still knows. */
bool rf_ledger_restore(const rf_ledger *ledger, const rf_farm *farm, rf_core *core, int64_t now_ms,
                       rf_error *err);

#endif
