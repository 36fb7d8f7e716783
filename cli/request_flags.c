#include "cli/request_flags.h"

#include "base/json.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FLAG(index, flag, placeholder, text)                                                       \
    {                                                                                              \
        RF_OPTION(flag, TEXT, request[index]), .value = (placeholder), .flag_only = true,          \
                                               .help = (text)                                      \
    }

const rf_option rf_video_options[] = {
    FLAG(0, "prompt", "TEXT", "What to show."),
    FLAG(9, "seed", "N", "Seed of the noise; drawn if absent."),
    FLAG(10, "precision", "NAME", "reference."),
    {0},
};

const rf_option rf_recipe_options[] = {
    FLAG(1, "negative-prompt", "TEXT", "What to steer away from."),
    FLAG(2, "size", "WxH", "Width and height, snapped to the model's multiple."),
    FLAG(3, "frames", "N", "Length, snapped to 4k+1."),
    FLAG(4, "fps", "N", "Frames per second."),
    FLAG(5, "steps", "N", "Sampling steps."),
    FLAG(6, "cfg", "X", "Guidance scale; 1 turns guidance off."),
    FLAG(7, "shift", "X", "Shift of the noise schedule."),
    FLAG(8, "sampler", "NAME", "unipc or euler."),
    {0},
};

const rf_option rf_label_options[] = {
    FLAG(11, "model", "NAME", "The model's name in the store."),
    FLAG(12, "id", "ID", "The job's id."),
    FLAG(13, "priority", "N", "Higher is more urgent."),
    FLAG(14, "tenant", "NAME", "Whose job it is."),
    FLAG(15, "batch", "NAME", "The batch that it belongs to."),
    {0},
};

/* What is no number stays text, for the codec to refuse by name. */
static cJSON *value_of(const char *name, const char *text) {
    const rf_field *field = rf_fields_find(rf_settings_fields, name);
    rf_field_type type = (field ? field : rf_fields_find(rf_labels_fields, name))->type;
    char *end;
    double number = strtod(text, &end);
    bool numeric = (type == RF_FIELD_INT || type == RF_FIELD_REAL) && end != text && !*end;
    return numeric && isfinite(number) ? cJSON_CreateNumber(number) : cJSON_CreateString(text);
}

static bool add_flags(const rf_args *args, const rf_option *options, cJSON *object, rf_error *err) {
    for (const rf_option *option = options; option->name; option++) {
        const char *text = *(const char *const *)((const char *)args + option->offset);
        if (!text)
            continue;
        if (!rf_text_is_utf8(text))
            return rf_fail(err, RF_INVALID, "--%s is not UTF-8", option->name);
        char name[RF_LABEL_SIZE];
        RF_TEXT_SET(name, option->name);
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
        if (!cJSON_AddItemToObject(object, name, value_of(name, text)))
            return rf_fail(err, RF_FATAL, "out of host memory for --%s", option->name);
    }
    return true;
}

cJSON *rf_request_flags_json(const rf_args *args, rf_error *err) {
    cJSON *object = cJSON_CreateObject();
    if (!object)
        rf_fail(err, RF_FATAL, "out of host memory for JSON");
    else if (add_flags(args, rf_video_options, object, err) &&
             add_flags(args, rf_recipe_options, object, err) &&
             add_flags(args, rf_label_options, object, err))
        return object;
    cJSON_Delete(object);
    return NULL;
}

bool rf_request_from_flags(const rf_args *args, const char *prompt, rf_request *request,
                           rf_error *err) {
    *request = (rf_request){0};
    cJSON *flags = rf_request_flags_json(args, err);
    if (prompt && !rf_json_get(flags, "prompt"))
        cJSON_AddStringToObject(flags, "prompt", prompt);
    bool ok = flags && rf_request_parse("{}", strlen("{}"), flags, request, err);
    cJSON_Delete(flags);
    return ok;
}
