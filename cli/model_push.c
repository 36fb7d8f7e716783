#include "worker/model_push.h"

#include "base/json.h"
#include "base/log.h"
#include "base/stop.h"
#include "base/text.h"
#include "cli/local.h"
#include "cli/model_list.h"
#include "cli/model_progress.h"
#include "cli/request_flags.h"
#include "io/catalog.h"
#include "worker/model_manifest.h"

#include <string.h>

/* The recipe's flags, checked and spelled as in a request. The caller deletes the result. */
static cJSON *read_recipe_flags(const rf_args *args, rf_error *err) {
    rf_request request;
    if (!rf_request_from_flags(args, "any", &request, err))
        return NULL;
    cJSON_DeleteItemFromObjectCaseSensitive(request.fields, "prompt");
    return request.fields;
}

static bool override_recipe(rf_manifest *manifest, const cJSON *flags, rf_error *err) {
    if (rf_json_get(flags, "cfg2") && manifest->experts == 1)
        return rf_fail(err, RF_INVALID, "--cfg2 guides a second expert, and this model has one");
    if (rf_json_get(flags, "steps") || rf_json_get(flags, "sampler") || rf_json_get(flags, "cfg"))
        manifest->note[0] = '\0'; /* it explains values that no longer hold */
    const cJSON *flag;
    cJSON_ArrayForEach(flag, flags) {
        cJSON_DeleteItemFromObjectCaseSensitive(manifest->recipe, flag->string);
        if (!cJSON_AddItemToObject(manifest->recipe, flag->string, cJSON_Duplicate(flag, true)))
            return rf_fail(err, RF_FATAL, "out of host memory for a recipe");
    }
    return true;
}

static bool describe(const char *name, const rf_model_paths *paths, rf_model_info *info,
                     rf_manifest *manifest, rf_error *err) {
    const rf_family *family = rf_family_of_lora(paths->model);
    if (!family)
        return rf_model_inspect(paths, info, err) && rf_manifest_of_model(info, manifest, err);
    if (paths->text_encoder || paths->tokenizer || paths->vae || paths->image_encoder ||
        paths->second_expert)
        return rf_fail(err, RF_INVALID, "%s is a LoRA, which has no companions", paths->model);
    return rf_lora_describe(family, paths->model, name, info, err) &&
           rf_manifest_of_lora(info, manifest, err);
}

static bool print_pushed(const rf_args *args, const rf_manifest *manifest,
                         const rf_model_pushed *pushed, rf_error *err) {
    const char *name = args->operands.words[0];
    if (*manifest->note)
        rf_log(RF_LOG_INFO, "%s", manifest->note);
    if (args->json) {
        cJSON *object = rf_model_json(name, manifest, &pushed->hash);
        cJSON_AddNumberToObject(object, "uploaded_bytes", (double)pushed->uploaded_bytes);
        return rf_print_json(object, err);
    }
    printf("%s is manifest %.12s; uploaded %s of %s\n", name, pushed->hash.hex,
           rf_bytes((int64_t)pushed->uploaded_bytes).text,
           rf_bytes((int64_t)rf_manifest_bytes(manifest)).text);
    return true;
}

static bool upload(const rf_args *args, rf_manifest *manifest, const rf_model_file *files,
                   rf_error *err) {
    const char *name = args->operands.words[0];
    rf_store *store = rf_store_open(args->farm.store, err);
    rf_model_progress progress = {0};
    rf_transfer uploading = rf_model_progress_begin(&progress, RF_DOING_UPLOAD, name);
    rf_model_pushed pushed;
    bool ok = store && rf_model_push(store, name, manifest, files, uploading, &pushed, err);
    rf_meter_erase(&progress.meter);
    rf_store_close(store);
    return ok && print_pushed(args, manifest, &pushed, err);
}

static bool push(const rf_args *args, rf_error *err) {
    const char *name = args->operands.words[0];
    rf_model_paths paths = rf_local_model_paths(args, args->operands.words[1]);
    rf_model_info info = {0};
    rf_manifest manifest = {0};
    rf_stop_on_signals();
    cJSON *flags = rf_catalog_check_name(name, err) ? read_recipe_flags(args, err) : NULL;
    bool ok = flags && describe(name, &paths, &info, &manifest, err) &&
              override_recipe(&manifest, flags, err) && upload(args, &manifest, info.files, err);
    cJSON_Delete(flags);
    rf_manifest_free(&manifest);
    rf_model_info_free(&info);
    return ok;
}

const rf_command rf_model_push_command = {
    .name = "model push",
    .operands = "NAME PATH",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Check a model or a LoRA, and put it into the store under a name.",
    .example = "demo examples/demo-model",
    .options = (const rf_option *const[]){rf_store_options, rf_companion_options, rf_recipe_options,
                                          rf_json_options, NULL},
    .run = push,
};
