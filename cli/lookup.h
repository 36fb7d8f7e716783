/* Finds the job that a user names. */
#ifndef RF_CLI_LOOKUP_H
#define RF_CLI_LOOKUP_H

#include "io/live.h"
#include "io/store.h"

/* Allows a moment for a request that was just submitted to be admitted. With a store, which may be
 * NULL, it also finds a job whose result has outlived its record. The caller frees the job. */
bool rf_lookup_job(rf_live *live, rf_store *store, const char *id, rf_job *job, rf_error *err);

#endif
