#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "cli/follow.h"
#include "cli/request_flags.h"
#include "io/image_store.h"
#include "io/live.h"
#include "scheduler/store_inputs.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const rf_args *args;
    rf_batch batch;
    rf_live *live;
    rf_store *store;
    rf_store_inputs inputs;
    rf_kafka_writer *writer;
    rf_follower *follower;
} submission;

static bool check_stored(rf_store *store, const char *key, const char *path, rf_error *err) {
    rf_store_status status;
    if (!rf_store_stat(store, key, &status, err) && err->kind != RF_INVALID)
        return false;
    return status.exists ||
           rf_fail(err, RF_INVALID, "there is no file %s, and no such key in the store", path);
}

/* The request then names the image by its content, so another picture makes another job. */
static bool upload_image(void *context, rf_request *request, rf_error *err) {
    submission *s = context;
    const char *name = cJSON_GetStringValue(rf_json_get(request->fields, "image"));
    if (!name || strstr(name, "://"))
        return true;
    char *path = rf_batch_locate(&s->batch, name, request->image_is_default, err);
    rf_image_facts *facts = &s->inputs.last_image;
    bool ok = path != NULL;
    if (ok && rf_is_file(path))
        ok = rf_image_store_add_file(s->store, path, facts, err) &&
             rf_request_replace_image(request, rf_image_store_key(&facts->sha256).text, err);
    else if (ok)
        ok = check_stored(s->store, name, path, err);
    free(path);
    return ok || rf_wrap(err, "image");
}

/* Asks what the scheduler will ask, so that a batch is sent whole or not at all. */
static bool check_row(void *context, size_t row, rf_error *err) {
    submission *s = context;
    const rf_request *request = &s->batch.rows[row].request;
    rf_job job;
    bool ok = rf_live_get_job(s->live, request->labels.id, &job, err);
    if (ok && *job.labels.id)
        ok = rf_sha256_equal(&job.digest, &request->digest) ||
             rf_admission_fail_taken(job.labels.id, err);
    else if (ok)
        ok = rf_store_inputs_prepare(&s->inputs, request, &job, err);
    if (ok && *job.warning)
        rf_log(RF_LOG_WARNING, "%s: %s", job.labels.id, job.warning);
    rf_job_free(&job);
    return ok;
}

static bool send_all(submission *s, rf_error *err) {
    rf_topic_name topic = rf_farm_topic(&s->args->farm, RF_TOPIC_REQUESTS);
    bool ok = true;
    for (size_t i = 0; ok && i < s->batch.count; i++) {
        const rf_request *request = &s->batch.rows[i].request;
        char *text = rf_request_encode(request, err);
        ok = text && rf_kafka_send(s->writer, topic.text, 0, request->labels.id, text, err);
        free(text);
    }
    return ok && rf_kafka_flush(s->writer, err);
}

static bool print_ids(const submission *s, rf_error *err) {
    for (size_t i = 0; i < s->batch.count; i++) {
        const char *id = s->batch.rows[i].request.labels.id;
        if (!s->args->json) {
            puts(id);
            continue;
        }
        cJSON *object = cJSON_CreateObject();
        cJSON_AddStringToObject(object, "id", id);
        if (!rf_print_json(object, err))
            return false;
    }
    return true;
}

/* Jobs that were submitted before may have no more events to come. */
static bool note_known_jobs(submission *s, rf_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < s->batch.count; i++) {
        rf_job job;
        ok = rf_live_get_job(s->live, s->batch.rows[i].request.labels.id, &job, err) &&
             rf_follower_note(s->follower, &job, err);
        rf_job_free(&job);
    }
    return ok;
}

static bool submit(submission *s, rf_error *err) {
    const rf_args *args = s->args;
    s->live = rf_live_open(&args->farm, err);
    if (!s->live || !rf_batch_check(&s->batch, check_row, s, err))
        return false;
    s->writer = rf_farm_open_writer(&args->farm, err);
    if (!s->writer)
        return false;
    if (!args->wait)
        return send_all(s, err) && print_ids(s, err);
    s->follower = rf_follower_open(args, &s->batch, s->live, err);
    return s->follower && note_known_jobs(s, err) && send_all(s, err) &&
           rf_follower_wait(s->follower, err);
}

static bool run(const rf_args *args, rf_error *err) {
    submission s = {.args = args, .store = rf_store_open(args->farm.store, err)};
    s.inputs.store = s.store;
    s.batch = (rf_batch){.revise = upload_image, .context = &s};
    bool ok = s.store && rf_batch_read(args, &s.batch, err) && submit(&s, err);
    rf_follower_close(s.follower);
    rf_kafka_writer_close(s.writer);
    rf_store_inputs_free(&s.inputs);
    rf_store_close(s.store);
    rf_live_close(s.live);
    rf_batch_free(&s.batch);
    return ok;
}

static const rf_option options[] = {
    {RF_OPTION("wait", SWITCH, wait), .flag_only = true,
     .help = "Follow the jobs to their ends, and exit by the outcome."},
    {0},
};

const rf_command rf_submit_command = {
    .name = "submit",
    .operands = "[FILE]",
    .most_operands = 1,
    .summary = "Send one --prompt, or a FILE of requests, to a farm.",
    .example = "examples/batch.jsonl --wait",
    .options = (const rf_option *const[]){options, rf_label_options, rf_video_options,
                                          rf_recipe_options, rf_kafka_options, rf_redis_options,
                                          rf_store_options, rf_json_options, NULL},
    .run = run,
};
