#include "base/log.h"
#include "base/stop.h"
#include "cli/command.h"
#include "scheduler/service.h"

static bool run(const rf_args *args, rf_error *err) {
    rf_log_show_time();
    rf_stop_on_signals();
    rf_scheduler_config config = {args->farm, args->lease_ms, args->retry_ms, args->max_attempts,
                                  args->lead_ms};
    rf_http *http = args->listen ? rf_http_open(args->listen, err) : NULL;
    bool ok = (http || !args->listen) && rf_scheduler_serve(&config, http, err);
    rf_http_close(http);
    return ok;
}

static const rf_option options[] = {
    {RF_OPTION("lead-ms", INT, lead_ms), .value = "MS", .fallback = "5000", .range = {1000, 600000},
     .help = "How long this scheduler, once silent, keeps the lead from a standby."},
    {RF_OPTION("lease-ms", INT, lease_ms), .value = "MS", .fallback = "30000",
     .range = {2000, 600000}, .help = "How long a silent worker keeps its task."},
    {RF_OPTION("max-attempts", INT, max_attempts), .value = "N", .fallback = "3", .range = {1, 100},
     .help = "How often a stage may fail before its job does."},
    {RF_OPTION("retry-ms", INT, retry_ms), .value = "MS", .fallback = "5000", .range = {0, 3600000},
     .help = "The wait before another attempt, times the failures so far."},
    {0},
};

const rf_command rf_scheduler_command = {
    .name = "scheduler",
    .operands = "",
    .summary = "Admit a farm's requests, and assign their stages to workers.",
    .example = "--listen 127.0.0.1:8080",
    .options = (const rf_option *const[]){rf_kafka_options, rf_redis_options, rf_store_options,
                                          rf_listen_options, options, NULL},
    .run = run,
};
