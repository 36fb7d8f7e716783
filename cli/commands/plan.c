#include "base/json.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/render/local.h"
#include "cli/render/local_model.h"
#include "cli/request_flags.h"
#include "farm/admission/stage_needs.h"

/* One stage on one device. */
typedef struct {
    const rf_job_stage *stage;
    const rf_device_info *device;
    rf_stage_plan plan;
} row;

/* NULL if it fits. */
static const char *obstacle(const row *r) {
    if (!r->device->offers[r->device->tier])
        return "has no such kernels";
    if (r->plan.least_bytes > r->device->budget_bytes)
        return "does not fit";
    if ((uint64_t)r->stage->buffer_bytes > r->device->max_buffer_bytes)
        return "does not fit the driver's largest buffer";
    return NULL;
}

static const char *describe_fit(const row *r) {
    if (obstacle(r))
        return obstacle(r);
    return r->plan.device_bytes <= r->device->budget_bytes ? "fits" : "fits, more slowly";
}

static void print_row(const row *r) {
    printf("%-8s %8llu %10.3f %11s %11s %11s  %-8s  %d: %s, %s: %s\n", r->stage->name,
           (unsigned long long)r->plan.tokens, r->plan.flop / 1e12,
           rf_bytes((int64_t)r->plan.least_bytes).text,
           rf_bytes((int64_t)r->plan.device_bytes).text, rf_bytes((int64_t)r->plan.host_bytes).text,
           rf_tier_name(r->device->tier), r->device->index, r->device->name,
           rf_bytes((int64_t)r->device->budget_bytes).text, describe_fit(r));
}

static void print_settings(const rf_settings *s) {
    printf("%dx%d, ", s->size.width, s->size.height);
    if (s->frames)
        printf("%d frames, ", s->frames);
    printf("%d steps, cfg %g", s->steps, s->cfg);
    if (s->cfg2 > 0)
        printf(", cfg2 %g", s->cfg2);
    printf(", %s, shift %g\n", rf_sampler_names[s->sampler], s->shift);
}

static void print_table(const rf_settings *s, const row *rows, size_t count) {
    if (s->prompt)
        print_settings(s);
    printf("%-8s %8s %10s %11s %11s %11s  %-8s  %s\n", "STAGE", "TOKENS", "TFLOP", "LEAST",
           "PREFERRED", "HOST", "KERNELS", "DEVICE");
    for (size_t i = 0; i < count; i++)
        print_row(&rows[i]);
}

static double number_in(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(rf_json_get(object, key));
}

static const char *text_in(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(rf_json_get(object, key));
}

static void print_network(const cJSON *network) {
    printf("%s: opset %g, %.0f weights, a frame of %s\n%-24s %6s %10s  %s\n",
           text_in(network, "model"), number_in(network, "opset"), number_in(network, "weights"),
           text_in(network, "size"), "OPERATOR", "NODES", "GFLOP", "RUNS");
    const cJSON *use;
    cJSON_ArrayForEach(use, rf_json_get(network, "operators"))
        printf("%-24s %6.0f %10.3f  %s\n", text_in(use, "name"), number_in(use, "nodes"),
               number_in(use, "flop") / 1e9, cJSON_IsTrue(rf_json_get(use, "runs")) ? "yes" : "no");
    if (text_in(network, "refusal"))
        return;
    printf("scale %g, %s", number_in(network, "scale"),
           rf_bytes((int64_t)number_in(network, "device_bytes")).text);
    if (text_in(network, "untileable"))
        printf(", never in tiles: %s\n", text_in(network, "untileable"));
    else
        printf(", or from %s in tiles with a halo of %g\n",
               rf_bytes((int64_t)number_in(network, "least_bytes")).text,
               number_in(network, "halo"));
}

static bool add_network(cJSON *networks, const char *path, rf_size size, rf_tier tier,
                        rf_error *err) {
    cJSON *network = rf_model_list_operators(path, size, tier, err);
    char sides[32];
    snprintf(sides, sizeof sides, "%dx%d", size.width, size.height);
    cJSON_AddStringToObject(network, "model", path);
    cJSON_AddStringToObject(network, "size", sides);
    return cJSON_AddItemToArray(networks, network);
}

static cJSON *describe(const row *r) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "name", r->stage->name);
    cJSON_AddNumberToObject(object, "tokens", (double)r->plan.tokens);
    cJSON_AddNumberToObject(object, "flop", r->plan.flop);
    cJSON_AddNumberToObject(object, "device_bytes", (double)r->plan.device_bytes);
    cJSON_AddNumberToObject(object, "least_bytes", (double)r->plan.least_bytes);
    cJSON_AddNumberToObject(object, "host_bytes", (double)r->plan.host_bytes);
    cJSON_AddNumberToObject(object, "buffer_bytes", (double)r->stage->buffer_bytes);
    cJSON_AddStringToObject(object, "kernels", rf_tier_name(r->device->tier));
    cJSON_AddNumberToObject(object, "device", r->device->index);
    cJSON_AddNumberToObject(object, "budget_bytes", (double)r->device->budget_bytes);
    cJSON_AddBoolToObject(object, "fits", !obstacle(r));
    return object;
}

static bool print_json(const rf_job *job, const row *rows, size_t count, cJSON *networks,
                       rf_error *err) {
    cJSON *object = cJSON_CreateObject();
    cJSON *used = cJSON_AddObjectToObject(object, "settings");
    cJSON *stages = cJSON_AddArrayToObject(object, "stages");
    for (size_t i = 0; stages && i < count; i++)
        cJSON_AddItemToArray(stages, describe(&rows[i]));
    if (cJSON_GetArraySize(networks) > 0)
        cJSON_AddItemReferenceToObject(object, "networks", networks);
    if (*job->warning)
        cJSON_AddStringToObject(object, "warning", job->warning);
    if (!used || rf_fields_write(rf_settings_fields, &job->settings, NULL, used, err))
        return rf_print_json(object, err);
    cJSON_Delete(object);
    return false;
}

static bool apply_options(const rf_args *args, rf_device_info *device, rf_error *err) {
    if (rf_local_budget(args))
        device->budget_bytes = RF_MIN(device->budget_bytes, rf_local_budget(args));
    return !args->kernels || rf_tier_parse(args->kernels, &device->tier, err);
}

static bool plan_row(row *r, const rf_local_model *first, const rf_job *job, int stage,
                     rf_error *err) {
    rf_tier tier = r->device->tier;
    const rf_pinned_model *model = &rf_local_model_of_stage(first, job, stage)->pinned;
    rf_settings used = *rf_job_stage_settings(job, stage);
    if (!r->device->offers_int8[tier])
        used.precision = RF_PRECISION_REFERENCE;
    if (!rf_admission_plan(model, &used, r->stage->type.name, tier, &r->plan, err))
        return false;
    /* With less the job is refused, whichever precision it would get. */
    r->plan.least_bytes = (uint64_t)r->stage->least_needs[tier];
    r->plan.device_bytes = RF_MAX(r->plan.device_bytes, r->plan.least_bytes);
    return true;
}

static bool report(const rf_args *args, const rf_local_model *model, const rf_job *job,
                   const rf_device_list *list, cJSON *networks, rf_error *err) {
    row rows[RF_MAX_STAGES * RF_MAX_DEVICES];
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        for (size_t stage = 0; stage < job->stage_count; stage++) {
            rows[count] = (row){.stage = &job->stages[stage], .device = &list->devices[i]};
            if (!plan_row(&rows[count++], model, job, (int)stage, err))
                return false;
        }
    for (int stage = 0; stage < (int)job->stage_count; stage++) {
        rf_size size = rf_job_stage_settings(job, stage)->source.size;
        if (size.width &&
            !add_network(networks, rf_local_model_of_stage(model, job, stage)->paths.model, size,
                         list->devices->tier, err))
            return false;
    }
    if (args->json)
        return print_json(job, rows, count, networks, err);
    print_table(&job->settings, rows, count);
    const cJSON *network;
    cJSON_ArrayForEach(network, networks) {
        putchar('\n');
        print_network(network);
    }
    return true;
}

static bool plan_request(const rf_args *args, const rf_device_list *list, cJSON *networks,
                         rf_error *err) {
    rf_request request;
    rf_local_model model = {0};
    rf_local_inputs inputs = {.batch = &(rf_batch){0}, .model = &model};
    rf_job job = {0};
    bool ok = rf_request_from_flags(args, "any", &request, err) &&
              rf_local_model_open(&model, args, err) &&
              rf_local_admit(&inputs, &request, &job, err) &&
              report(args, &model, &job, list, networks, err);
    if (ok && *job.warning)
        rf_log(RF_LOG_WARNING, "%s", job.warning);
    rf_job_free(&job);
    rf_local_model_close(&model);
    rf_request_free(&request);
    return ok;
}

/* With no job, so that a network that cannot run is listed too. */
static bool plan_networks(const rf_args *args, const cJSON *flags, rf_tier tier, cJSON *networks,
                          rf_error *err) {
    rf_size size = {832, 480};
    const cJSON *given = rf_json_get(flags, "size"), *step;
    if (given && !rf_value_read(rf_fields_find(rf_settings_fields, "size"), given, &size, err))
        return false;
    cJSON_ArrayForEach(step, rf_json_get(flags, "finish"))
        if (!add_network(networks, text_in(step, "model"), size, tier, err))
            return false;
    if (args->json) {
        cJSON *object = cJSON_CreateObject();
        cJSON_AddItemReferenceToObject(object, "networks", networks);
        if (!rf_print_json(object, err))
            return false;
    }
    bool ok = true;
    const cJSON *network;
    cJSON_ArrayForEach(network, networks) {
        if (!args->json)
            print_network(network);
        if (ok && text_in(network, "refusal"))
            ok = rf_fail(err, RF_INVALID, "%s: %s", text_in(network, "model"),
                         text_in(network, "refusal"));
    }
    return ok;
}

static bool run(const rf_args *args, rf_error *err) {
    rf_device_list list;
    cJSON *flags = rf_request_flags_json(args, err), *networks = cJSON_CreateArray();
    bool ok = flags && (networks || rf_json_out_of_memory(err)) &&
              rf_local_list_devices(args, &list, err);
    for (size_t i = 0; ok && i < list.count; i++)
        ok = apply_options(args, &list.devices[i], err);
    bool has_job =
        args->paths.model || rf_json_get(flags, "input") || !rf_json_get(flags, "finish");
    ok = ok && (has_job ? plan_request(args, &list, networks, err)
                        : plan_networks(args, flags, list.devices->tier, networks, err));
    cJSON_Delete(networks);
    cJSON_Delete(flags);
    return ok;
}

const rf_command rf_plan_command = {
    .name = "plan",
    .operands = "",
    .summary = "Show what each stage of a request needs, and where it fits, without running it.",
    .example = "--model examples/demo-model --size 256x256 --frames 33",
    .options = (const rf_option *const[]){rf_model_path_options, rf_companion_options,
                                          rf_video_options, rf_recipe_options, rf_device_options,
                                          rf_kernel_set_options, rf_json_options, NULL},
    .run = run,
};
