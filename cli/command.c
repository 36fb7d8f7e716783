#include "cli/command.h"

#include <stdlib.h>

const rf_option rf_json_options[] = {
    {RF_OPTION("json", SWITCH, json), .flag_only = true, .help = "Print the result as JSON."},
    {0},
};

const rf_option rf_kafka_options[] = {
    {RF_OPTION("kafka", TEXT, farm.kafka), .value = "HOST:PORT", .required = true,
     .help = "Kafka's brokers, with commas between several."},
    {0},
};

const rf_option rf_redis_options[] = {
    {RF_OPTION("redis", TEXT, farm.redis), .value = "URL", .required = true,
     .help = "redis://[[user]:password@]host[:port][/database]."},
    {RF_OPTION("farm", TEXT, farm.name), .value = "NAME", .fallback = "reelfarm",
     .help = "What the farm's topics and Redis keys begin with."},
    {0},
};

const rf_option rf_store_options[] = {
    {RF_OPTION("store", TEXT, farm.store), .value = "URL", .required = true,
     .help = "s3://bucket/prefix, set up by the AWS_* variables, or a folder."},
    {0},
};

const rf_option rf_listen_options[] = {
    {RF_OPTION("listen", TEXT, listen), .value = "HOST:PORT", .help = "Serve /healthz there."},
    {0},
};

bool rf_print_json(cJSON *value, rf_error *err) {
    char *text = cJSON_PrintUnformatted(value);
    cJSON_Delete(value);
    if (!text)
        return rf_fail(err, RF_FATAL, "out of host memory for JSON");
    puts(text);
    free(text);
    return true;
}
