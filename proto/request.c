#include "proto/request.h"

#include "base/json.h"
#include "base/numbers.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

const rf_field rf_labels_fields[] = {
    {RF_FIELD(NAME, rf_labels, id), .optional = true},
    {RF_FIELD(NAME, rf_labels, model), .optional = true},
    {RF_FIELD(NAME, rf_labels, tenant), .optional = true},
    {RF_FIELD(NAME, rf_labels, batch), .optional = true},
    {RF_FIELD(INT, rf_labels, priority), .optional = true, .range = {-1000, 1000}},
    {0},
};

/* Rendering without these would give another video than the one that was asked for. */
static const struct {
    const char *name, *why;
} unserved[] = {
    {"action", "a job can't be cancelled, paused, resumed or retried"},
    {"image", "videos are made from text alone"},
    {"loras", "LoRAs can't be applied"},
    {"cfg2", "it guides a second expert, and only models with one are served"},
};

static bool out_of_memory(rf_error *err) {
    return rf_fail(err, RF_TRANSIENT, "out of host memory for a request");
}

static void list_names(const rf_field *fields, char *list, size_t size) {
    for (const rf_field *field = fields; field->name; field++)
        snprintf(list + strlen(list), size - strlen(list), "%s%s", *list ? ", " : "", field->name);
}

static bool refuse_unknown(const char *name, rf_error *err) {
    char shown[RF_LABEL_SIZE], known[256] = "";
    RF_TEXT_SET(shown, name);
    list_names(rf_labels_fields, known, sizeof known);
    list_names(rf_settings_fields, known, sizeof known);
    return rf_fail(err, RF_INVALID, "there is no field \"%s\"; the fields are %s", shown, known);
}

static bool check_member(const cJSON *member, rf_error *err) {
    const char *name = member->string, *text = cJSON_GetStringValue(member);
    bool asks_nothing = cJSON_IsNull(member) || (cJSON_IsArray(member) && !member->child);
    for (size_t i = 0; i < RF_COUNT(unserved); i++)
        if (strcmp(name, unserved[i].name) == 0)
            return asks_nothing ||
                   rf_fail(err, RF_INVALID, "%s is not supported: %s", name, unserved[i].why);
    if (strcmp(name, "version") == 0)
        return cJSON_GetNumberValue(member) == RF_REQUEST_VERSION ||
               rf_fail(err, RF_INVALID, "version must be %d", RF_REQUEST_VERSION);
    if (text && strcmp(name, "precision") == 0 && strcmp(text, "fast") == 0)
        return rf_fail(err, RF_INVALID, "precision \"fast\" is not supported: use \"reference\"");
    if (text && strcmp(name, "prompt") == 0 && !text[strspn(text, BLANKS)])
        return rf_fail(err, RF_INVALID, "prompt is blank");
    return rf_fields_find(rf_labels_fields, name) || rf_fields_find(rf_settings_fields, name) ||
           refuse_unknown(name, err);
}

/* Where the value of an object's member number `index` begins, in text that is valid JSON. */
static const char *find_value(const char *text, size_t index) {
    int depth = 0;
    for (bool in_string = false;; text++) {
        if (in_string && *text == '\\')
            text++;
        else if (*text == '"')
            in_string = !in_string;
        else if (!in_string && strchr("{}[]", *text))
            depth += strchr("{[", *text) ? 1 : -1;
        else if (!in_string && *text == ':' && depth == 1 && index-- == 0)
            break;
    }
    do
        text++;
    while (strchr(BLANKS, *text));
    return text;
}

/* cJSON rounds numbers beyond 2^53, so a numeric seed is taken from the text, as a string. */
static bool keep_seed_digits(const char *text, cJSON *object, rf_error *err) {
    const cJSON *seed = rf_json_get(object, "seed");
    if (!cJSON_IsNumber(seed))
        return true;
    size_t index = 0;
    for (const cJSON *member = object->child; member != seed; member = member->next)
        index++;
    const char *literal = find_value(text, index);
    size_t length = 0;
    while (strchr("0123456789+-.eE", literal[length]))
        length++;
    char digits[RF_LABEL_SIZE];
    rf_text_clip(digits, sizeof digits, literal, length);
    /* Data frames write 7 as 7.0. A large seed that was a float has lost digits, and is refused. */
    char *point = strchr(digits, '.');
    if (point && !point[1 + strspn(point + 1, "0")] && seed->valuedouble < 0x1p53)
        *point = '\0';
    cJSON_DeleteItemFromObjectCaseSensitive(object, "seed");
    return cJSON_AddStringToObject(object, "seed", digits) || out_of_memory(err);
}

static bool add_defaults(cJSON *object, const cJSON *defaults, rf_error *err) {
    const cJSON *member;
    cJSON_ArrayForEach(member, defaults) {
        const cJSON *own = rf_json_get(object, member->string);
        if (own && !cJSON_IsNull(own))
            continue;
        cJSON_DeleteItemFromObjectCaseSensitive(object, member->string);
        if (!cJSON_AddItemToObject(object, member->string, cJSON_Duplicate(member, true)))
            return out_of_memory(err);
    }
    return true;
}

static bool read_fields(const cJSON *object, rf_request *request, rf_error *err) {
    if (!rf_fields_overlay(rf_labels_fields, object, &request->labels, err))
        return false;
    const cJSON *member;
    cJSON_ArrayForEach(member, object)
        if (!check_member(member, err))
            return false;

    rf_labels labels = request->labels;
    labels.id[0] = '\0';
    rf_settings given = {0};
    request->fields = cJSON_CreateObject();
    bool ok = (request->fields || out_of_memory(err)) &&
              rf_fields_overlay(rf_settings_fields, object, &given, err) &&
              (given.prompt || rf_fail(err, RF_INVALID, "prompt is missing")) &&
              rf_fields_write(rf_labels_fields, &labels, object, request->fields, err) &&
              rf_fields_write(rf_settings_fields, &given, object, request->fields, err);
    rf_settings_free(&given);
    return ok;
}

static bool take_digest(rf_request *request, rf_error *err) {
    char *text = cJSON_PrintUnformatted(request->fields);
    bool ok =
        text ? rf_sha256_bytes(text, strlen(text), &request->digest, err) : out_of_memory(err);
    free(text);
    return ok;
}

bool rf_request_parse(const char *text, size_t size, const cJSON *defaults, rf_request *request,
                      rf_error *err) {
    *request = (rf_request){0};
    if (size > RF_REQUEST_MAX_BYTES)
        return rf_fail(err, RF_INVALID, "the request has %zu bytes, and the limit is %d", size,
                       RF_REQUEST_MAX_BYTES);
    cJSON *object = rf_json_parse(text, size, err);
    bool ok =
        object &&
        (cJSON_IsObject(object) || rf_fail(err, RF_INVALID, "a request is one JSON object")) &&
        keep_seed_digits(text, object, err) && add_defaults(object, defaults, err) &&
        read_fields(object, request, err) && take_digest(request, err);
    cJSON_Delete(object);
    if (!ok)
        rf_request_free(request);
    return ok;
}

char *rf_request_encode(const rf_request *request, rf_error *err) {
    const char *id = request->labels.id;
    cJSON *object = cJSON_Duplicate(request->fields, true);
    bool built = cJSON_AddNumberToObject(object, "version", RF_REQUEST_VERSION) &&
                 (!*id || cJSON_AddStringToObject(object, "id", id));
    char *text = built ? cJSON_PrintUnformatted(object) : NULL;
    if (!text)
        out_of_memory(err);
    cJSON_Delete(object);
    return text;
}

void rf_request_free(rf_request *request) {
    cJSON_Delete(request->fields);
    request->fields = NULL;
}

/* A tie goes down, so that 720 becomes Wan's 704 on a grid of 32. */
static int nearest_multiple(int value, int unit) {
    return (value + (unit - 1) / 2) / unit * unit;
}

static void snap(rf_settings *s, const rf_manifest *model, FILE *warning) {
    int unit = model->side_multiple;
    rf_size size = {RF_MAX(unit, nearest_multiple(s->size.width, unit)),
                    RF_MAX(unit, nearest_multiple(s->size.height, unit))};
    int frames = nearest_multiple(s->frames - 1, model->frame_multiple) + 1;
    if (size.width != s->size.width || size.height != s->size.height)
        fprintf(warning, "; size %dx%d became %dx%d (multiples of %d)", s->size.width,
                s->size.height, size.width, size.height, unit);
    if (frames != s->frames)
        fprintf(warning, "; %d frames became %d (%dk+1)", s->frames, frames, model->frame_multiple);
    if (size.width * size.height < model->least_pixels)
        fprintf(warning, "; this model degrades below %.2g megapixels", model->least_pixels / 1e6);
    s->size = size;
    s->frames = frames;
}

static bool snap_and_warn(rf_settings *s, const rf_manifest *model, char *warning, rf_error *err) {
    char notes[RF_WARNING_SIZE] = "";
    FILE *stream = fmemopen(notes, sizeof notes - 1, "w");
    if (!stream)
        return out_of_memory(err);
    snap(s, model, stream);
    fclose(stream);
    rf_text_copy(warning, RF_WARNING_SIZE, notes + strspn(notes, "; "));
    return true;
}

static bool check_complete(const rf_request *request, const cJSON *recipe, rf_error *err) {
    static const char *const needed[] = {"negative_prompt", "size", "frames", "fps",
                                         "steps",           "cfg",  "shift",  "sampler"};
    for (size_t i = 0; i < RF_COUNT(needed); i++) {
        const cJSON *fallback = rf_json_get(recipe, needed[i]);
        if (!rf_json_get(request->fields, needed[i]) && (!fallback || cJSON_IsNull(fallback)))
            return rf_fail(err, RF_INVALID, "%s is missing, and the model's recipe has none",
                           needed[i]);
    }
    return true;
}

bool rf_request_settle(const rf_request *request, const rf_manifest *model, uint64_t drawn_seed,
                       rf_settings *settings, char warning[RF_WARNING_SIZE], rf_error *err) {
    *settings = (rf_settings){.seed = drawn_seed};
    bool ok = check_complete(request, model->recipe, err) &&
              (rf_fields_overlay(rf_settings_fields, model->recipe, settings, err) ||
               rf_wrap(err, "the model's recipe")) &&
              rf_fields_overlay(rf_settings_fields, request->fields, settings, err) &&
              snap_and_warn(settings, model, warning, err);
    if (!ok)
        rf_settings_free(settings);
    return ok;
}
