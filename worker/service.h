/* A worker: one device, running the tasks that the scheduler sends it. While one is on the device,
 * the video of the one before may still be encoded and uploaded. */
#ifndef RF_WORKER_SERVICE_H
#define RF_WORKER_SERVICE_H

#include "engine/gpu/device.h"
#include "io/farm.h"
#include "io/http.h"

typedef struct {
    rf_farm farm;
    const char *name; /* its id is this and a random suffix */
    const char *pool;
    const char *cache_dir;
    uint64_t cache_bytes; /* 0 for no limit */
    double checkpoint_seconds;
} rf_worker_config;

/* Runs until a stop is requested, and hands back the tasks under way. Waits for services that are
 * away. Fails if the configuration is wrong or the device is lost. `http` may be NULL. */
bool rf_worker_serve(const rf_worker_config *config, rf_device *device, rf_http *http,
                     rf_error *err);

#endif
