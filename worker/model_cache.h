/* Verified shards on local disk. Any number of threads and processes may share one folder. */
#ifndef RF_WORKER_MODEL_CACHE_H
#define RF_WORKER_MODEL_CACHE_H

#include "base/sha256.h"
#include "io/store.h"
#include "proto/manifest.h"

/* Fetches the shards that `stage` reads, unless they are cached and intact, and returns a folder
 * in which they lie as they did in the model. `hash` is the manifest's. Progress counts the stage's
 * bytes. The caller frees the path. */
char *rf_model_cache_fetch(const char *cache_dir, rf_store *store, const rf_sha256 *hash,
                           const rf_manifest *manifest, rf_stage stage, rf_transfer progress,
                           rf_error *err);

#endif
