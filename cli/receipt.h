/* Sends intents to a farm, and learns what its scheduler made of them. */
#ifndef RF_CLI_RECEIPT_H
#define RF_CLI_RECEIPT_H

#include "io/farm.h"
#include "proto/intent.h"

typedef struct {
    rf_intent intent;
    char *refusal; /* the reason in its dead letter, or NULL; the caller frees it */
} rf_receipt;

/* Returns once Kafka has them; with `wait`, once a scheduler has dealt with them for good. */
bool rf_receipts_obtain(const rf_farm *farm, rf_receipt *receipts, size_t count, bool wait,
                        rf_error *err);

#endif
