#include "io/farm.h"

#include "proto/request.h"

#include <stdio.h>

enum { TASK_PARTITIONS = 16 };

static const rf_kafka_topic topics[RF_TOPICS] = {
    [RF_TOPIC_REQUESTS] = {"requests", 1, .compacted = false},
    [RF_TOPIC_JOBS] = {"jobs", 1, .compacted = true},
    [RF_TOPIC_TASKS] = {"tasks", TASK_PARTITIONS, .compacted = false},
    [RF_TOPIC_EVENTS] = {"events", 1, .compacted = false},
    [RF_TOPIC_DEAD] = {"dead", 1, .compacted = false},
};

bool rf_farm_check_name(const rf_farm *farm, rf_error *err) {
    return rf_name_check("the farm's name", farm->name, RF_LABEL_SIZE, err);
}

rf_topic_name rf_farm_topic(const rf_farm *farm, rf_topic topic) {
    rf_topic_name name;
    snprintf(name.text, sizeof name.text, "%s.%s", farm->name, topics[topic].name);
    return name;
}

const rf_kafka_topic *rf_farm_topic_shape(rf_topic topic) {
    return &topics[topic];
}

int rf_farm_task_partition(const char *worker_id) {
    uint32_t hash = 2166136261u; /* FNV-1a */
    for (const char *c = worker_id; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 16777619u;
    return (int)((hash >> 16) % TASK_PARTITIONS);
}

rf_kafka_writer *rf_farm_open_writer(const rf_farm *farm, rf_error *err) {
    rf_kafka_writer *writer = rf_kafka_writer_open(farm->kafka, err);
    for (rf_topic i = 0; writer && i < RF_TOPICS; i++) {
        rf_topic_name name = rf_farm_topic(farm, i);
        rf_kafka_topic topic = topics[i];
        topic.name = name.text;
        if (!rf_kafka_ensure_topic(writer, &topic, err)) {
            rf_kafka_writer_close(writer);
            writer = NULL;
        }
    }
    return writer;
}

rf_kafka_reader *rf_farm_open_reader(const rf_farm *farm, rf_topic topic, int partition,
                                     rf_kafka_start start, rf_error *err) {
    return rf_kafka_reader_open(farm->kafka, rf_farm_topic(farm, topic).text, partition, start,
                                err);
}
