#include "base/stop.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/meter.h"
#include "io/catalog.h"
#include "worker/model_push.h"

typedef struct {
    rf_task_report report;
    rf_gauge gauge;
    rf_meter meter;
} push_progress;

static bool show_progress(void *context, uint64_t done, uint64_t total) {
    push_progress *p = context;
    p->report.done = (double)done;
    p->report.total = (int64_t)total;
    rf_gauge_set(&p->gauge, &p->report);
    rf_meter_draw(&p->meter, &p->gauge, 1);
    return !rf_stop_requested();
}

static cJSON *describe(const char *name, const char *family, const rf_sha256 *hash,
                       uint64_t bytes) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "name", name);
    cJSON_AddStringToObject(object, "family", family);
    cJSON_AddStringToObject(object, "manifest", hash->hex);
    cJSON_AddNumberToObject(object, "bytes", (double)bytes);
    return object;
}

static bool print_pushed(const rf_args *args, const char *family, const rf_model_pushed *pushed,
                         rf_error *err) {
    const char *name = args->operands.words[0];
    if (args->json) {
        cJSON *object = describe(name, family, &pushed->hash, pushed->total_bytes);
        cJSON_AddNumberToObject(object, "uploaded_bytes", (double)pushed->uploaded_bytes);
        return rf_print_json(object, err);
    }
    printf("%s is manifest %.12s; uploaded %s of %s\n", name, pushed->hash.hex,
           rf_bytes((int64_t)pushed->uploaded_bytes).text,
           rf_bytes((int64_t)pushed->total_bytes).text);
    return true;
}

static bool push(const rf_args *args, rf_error *err) {
    const char *name = args->operands.words[0], *path = args->operands.words[1];
    rf_model_info info = {0};
    bool ok = rf_catalog_check_name(name, err) &&
              rf_model_inspect(&(rf_model_paths){.model = path}, &info, err);
    rf_store *store = ok ? rf_store_open(args->farm.store, err) : NULL;
    push_progress progress = {.report.phase = RF_DOING_UPLOAD};
    RF_TEXT_SET(progress.report.id, name);
    rf_stop_on_signals();
    rf_model_pushed pushed;
    ok = store &&
         rf_model_push(store, name, &info, (rf_transfer){show_progress, &progress}, &pushed, err);
    rf_meter_erase(&progress.meter);
    ok = ok && print_pushed(args, info.family, &pushed, err);
    rf_store_close(store);
    rf_model_info_free(&info);
    return ok;
}

/* Adds to `array`, or prints a line if that is NULL. */
static bool list_one(rf_store *store, const char *name, cJSON *array, rf_error *err) {
    rf_sha256 hash;
    rf_manifest manifest;
    if (!rf_catalog_resolve(store, name, &hash, err) ||
        !rf_catalog_load(store, &hash, &manifest, err))
        return false;
    uint64_t bytes = 0;
    for (size_t i = 0; i < manifest.shard_count; i++)
        bytes += manifest.shards[i].size;
    if (array)
        cJSON_AddItemToArray(array, describe(name, manifest.family, &hash, bytes));
    else
        printf("%-24s %-10s %11s  %.12s\n", name, manifest.family, rf_bytes((int64_t)bytes).text,
               hash.hex);
    rf_manifest_free(&manifest);
    return true;
}

static bool list(const rf_args *args, rf_error *err) {
    rf_store *store = rf_store_open(args->farm.store, err);
    rf_store_listing names = {0};
    cJSON *array = args->json ? cJSON_CreateArray() : NULL;
    bool ok = store && rf_catalog_list(store, &names, err);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = list_one(store, names.entries[i].key, array, err);
    rf_store_listing_free(&names);
    rf_store_close(store);
    if (ok && args->json)
        return rf_print_json(array, err);
    cJSON_Delete(array);
    return ok;
}

static const rf_option *const options[] = {rf_store_options, rf_json_options, NULL};

const rf_command rf_model_push_command = {
    .name = "model push",
    .operands = "NAME PATH",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Check a model's folder, and put it into the store under a name.",
    .example = "demo examples/demo-model",
    .options = options,
    .run = push,
};

const rf_command rf_model_list_command = {
    .name = "model list",
    .operands = "",
    .summary = "List the models in the store.",
    .example = "--store s3://videos/farm",
    .options = options,
    .run = list,
};
