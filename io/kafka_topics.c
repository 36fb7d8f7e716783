/* Looks topics up, and creates them. */
#include "base/text.h"
#include "io/kafka_client.h"

#include <string.h>

enum { PROBE_TIMEOUT_MS = 5000 }; /* so that a leader which is cut off resigns within 10 s */

static bool look_up(rf_kafka_client *c, const char *name, int timeout_ms, rf_kafka_layout *layout,
                    rf_error *err) {
    *layout = (rf_kafka_layout){0};
    rd_kafka_topic_t *topic = rd_kafka_topic_new(c->handle, name, NULL);
    if (!topic)
        return rf_kafka_check(c, rd_kafka_last_error(), "look up", name, err);
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = rd_kafka_metadata(c->handle, false, topic, &metadata, timeout_ms);
    rd_kafka_topic_destroy(topic);
    if (!rf_kafka_check(c, code, "look up", name, err))
        return false;
    const rd_kafka_metadata_topic_t *found = metadata->topic_cnt == 1 ? metadata->topics : NULL;
    if (found && found->partition_cnt > 0)
        *layout = (rf_kafka_layout){found->partition_cnt, found->partitions[0].replica_cnt};
    if (found && found->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        code = found->err;
    rd_kafka_metadata_destroy(metadata);
    return rf_kafka_check(c, code, "look up", name, err);
}

bool rf_kafka_look_up(rf_kafka_writer *writer, const char *topic, rf_kafka_layout *layout,
                      rf_error *err) {
    return look_up(&writer->client, topic, RF_KAFKA_TIMEOUT_MS, layout, err);
}

static rd_kafka_resp_err_t creation_result(rd_kafka_event_t *event) {
    if (!event || rd_kafka_event_error(event))
        return event ? rd_kafka_event_error(event) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    size_t count;
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[0]);
    return code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
}

static bool create_topic(rf_kafka_client *c, const rf_kafka_topic *topic, rf_error *err) {
    enum { BROKERS_REPLICATION = -1 };
    char cause[256];
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(topic->name, topic->partitions,
                                                        BROKERS_REPLICATION, cause, sizeof cause);
    if (!wanted)
        return rf_fail(err, RF_FATAL, "cannot create %s: %s", topic->name, cause);
    rd_kafka_NewTopic_set_config(wanted, "cleanup.policy", topic->compacted ? "compact" : "delete");
    rd_kafka_queue_t *replies = rd_kafka_queue_new(c->handle);
    rd_kafka_CreateTopics(c->handle, &wanted, 1, NULL, replies);
    rd_kafka_event_t *event = rd_kafka_queue_poll(replies, RF_KAFKA_TIMEOUT_MS);
    rd_kafka_resp_err_t code = creation_result(event);
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(replies);
    rd_kafka_NewTopic_destroy(wanted);
    return rf_kafka_check(c, code, "create", topic->name, err);
}

bool rf_kafka_ensure_topic(rf_kafka_writer *writer, const rf_kafka_topic *topic, rf_error *err) {
    rf_kafka_client *c = &writer->client;
    rf_kafka_layout found;
    if (!rf_kafka_look_up(writer, topic->name, &found, err) ||
        (found.partitions == 0 && !create_topic(c, topic, err))) {
        if (rf_kafka_tells_of_refusal(err->message))
            err->kind = RF_FATAL;
        return false;
    }
    return found.partitions == 0 || found.partitions == topic->partitions ||
           rf_fail(err, RF_FATAL, "the topic %s has %d partitions, and must have %d", topic->name,
                   found.partitions, topic->partitions);
}

bool rf_kafka_probe(rf_kafka_writer *writer, const char *topic, rf_error *err) {
    rf_kafka_client *c = &writer->client;
    rd_kafka_poll(c->handle, 0); /* or complaints would pile up */
    c->complaint[0] = '\0';
    rf_kafka_layout layout;
    return look_up(c, topic, PROBE_TIMEOUT_MS, &layout, err);
}

static rd_kafka_resp_err_t read_policy(rd_kafka_event_t *event, char *policy, size_t size) {
    if (!event || rd_kafka_event_error(event))
        return event ? rd_kafka_event_error(event) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    size_t count;
    const rd_kafka_ConfigResource_t *topic = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(event), &count)[0];
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(topic, &count);
    for (size_t i = 0; i < count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (value && strcmp(rd_kafka_ConfigEntry_name(entries[i]), "cleanup.policy") == 0)
            rf_text_copy(policy, size, value);
    }
    return rd_kafka_ConfigResource_error(topic);
}

bool rf_kafka_find_policy(rf_kafka_writer *writer, const char *topic, char *policy, size_t size,
                          rf_error *err) {
    rf_kafka_client *c = &writer->client;
    policy[0] = '\0';
    rd_kafka_ConfigResource_t *wanted = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_queue_t *replies = rd_kafka_queue_new(c->handle);
    rd_kafka_DescribeConfigs(c->handle, &wanted, 1, NULL, replies);
    rd_kafka_event_t *event = rd_kafka_queue_poll(replies, RF_KAFKA_TIMEOUT_MS);
    rd_kafka_resp_err_t code = read_policy(event, policy, size);
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(replies);
    rd_kafka_ConfigResource_destroy(wanted);
    return rf_kafka_check(c, code, "read the settings of", topic, err);
}
