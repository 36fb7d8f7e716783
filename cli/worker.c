#include "proto/worker.h"
#include "base/alloc.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/stop.h"
#include "cli/local.h"
#include "worker/service.h"

#include <unistd.h>

static bool serve(const rf_args *args, rf_http *http, rf_error *err) {
    char host[RF_LABEL_SIZE] = "";
    if (gethostname(host, sizeof host - 1) != 0 || !rf_name_check("", host, sizeof host, err))
        snprintf(host, sizeof host, "worker");
    char *cache_dir = rf_cache_folder(args->cache_dir, "cache-dir", "worker", err);
    rf_worker_config config = {.farm = args->farm,
                               .name = args->name ? args->name : host,
                               .pool = args->pool,
                               .cache_dir = cache_dir,
                               .cache_bytes = (uint64_t)(args->cache_size_gib * (double)RF_GIB),
                               .checkpoint_seconds = args->checkpoint_seconds};
    int index = args->device == RF_ANY_DEVICE ? 0 : args->device;
    rf_device *device = cache_dir ? rf_local_open_device(args, index, err) : NULL;
    bool ok = device && rf_worker_serve(&config, device, http, err);
    rf_device_close(device);
    free(cache_dir);
    return ok;
}

static bool run(const rf_args *args, rf_error *err) {
    rf_log_show_time();
    rf_stop_on_signals();
    rf_http *http = args->listen ? rf_http_open(args->listen, err) : NULL;
    bool ok = (http || !args->listen) && serve(args, http, err);
    rf_http_close(http);
    return ok;
}

static const rf_option options[] = {
    {RF_OPTION("name", TEXT, name), .value = "NAME",
     .help = "What its id begins with, instead of the host's name."},
    {RF_OPTION("pool", TEXT, pool), .value = "NAME", .fallback = RF_DEFAULT_POOL,
     .help = "The pool that it belongs to, which a request may demand."},
    {RF_OPTION("cache-dir", TEXT, cache_dir), .value = "DIR",
     .help = "Where models are cached, instead of ~/.cache/reelfarm/worker."},
    {RF_OPTION("cache-size", REAL, cache_size_gib), .value = "GIB", .range = {0.001, 1000000},
     .help = "Evict unused models beyond this size, not only when the disk is full."},
    {RF_OPTION("checkpoint-seconds", REAL, checkpoint_seconds), .value = "S", .fallback = "300",
     .range = {0, 1000000}, .help = "How often a denoise stores its state; 0 is after every step."},
    {0},
};

const rf_command rf_worker_command = {
    .name = "worker",
    .operands = "",
    .summary = "Run a farm's tasks on one device.",
    .example = "--device 1 --cache-dir /var/cache/reelfarm",
    .options = (const rf_option *const[]){rf_kafka_options, rf_redis_options, rf_store_options,
                                          rf_listen_options, options, rf_device_options, NULL},
    .run = run,
};
