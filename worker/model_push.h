/* Puts an inspected model into a store's catalog. */
#ifndef RF_WORKER_MODEL_PUSH_H
#define RF_WORKER_MODEL_PUSH_H

#include "base/sha256.h"
#include "engine/family.h"
#include "io/store.h"

typedef struct {
    rf_sha256 hash;          /* of the manifest */
    uint64_t total_bytes;    /* of the model */
    uint64_t uploaded_bytes; /* those that the store lacked */
} rf_model_pushed;

/* Hashes every file, then publishes them as `name`. Progress counts each byte twice: once hashed,
 * once stored. */
bool rf_model_push(rf_store *store, const char *name, const rf_model_info *info,
                   rf_transfer progress, rf_model_pushed *pushed, rf_error *err);

#endif
