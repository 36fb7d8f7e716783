/* The scheduler as a service: the core, fed from Kafka and Redis. */
#ifndef RF_SCHEDULER_SERVICE_H
#define RF_SCHEDULER_SERVICE_H

#include "io/farm.h"
#include "io/http.h"

typedef struct {
    rf_farm farm;
    int lease_ms, retry_ms, max_attempts;
} rf_scheduler_config;

/* Runs until a stop is requested, and waits for services that are away. Fails if the configuration
 * is wrong, or another scheduler takes over. `http` may be NULL. */
bool rf_scheduler_serve(const rf_scheduler_config *config, rf_http *http, rf_error *err);

#endif
