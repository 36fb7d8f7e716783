/* Waits within a transfer. Each keeps reporting `done` of `total`, so the caller can stop it. */
#ifndef RF_BASE_WAITING_H
#define RF_BASE_WAITING_H

#include "base/transfer.h"

/* Doubles with each failure, from 0.25 s to 10 s. `jitter` is random, and takes off up to half. */
double rf_retry_pause_seconds(int failures, uint64_t jitter);
/* Pauses for so long. */
bool rf_wait_to_retry(int failures, rf_transfer progress, uint64_t done, uint64_t total,
                      rf_error *err);

/* Opens the file, creating it if need be, once no other process holds it. Closing the result lets
 * go of it, as does dying. -1 sets err. */
int rf_wait_for_lock(const char *path, rf_transfer progress, uint64_t done, uint64_t total,
                     rf_error *err);
/* The same, but fails with the cause RF_CAUSE_STALL once the holder has not touched the file for so
 * long, unless that is 0. */
int rf_wait_for_live_lock(const char *path, double stall_seconds, rf_transfer progress,
                          uint64_t done, uint64_t total, rf_error *err);

#endif
