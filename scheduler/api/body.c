#include "scheduler/api/body.h"

#include "base/alloc.h"
#include "base/json.h"

#include <string.h>

#define NUMBER_START "-0123456789"

/* In valid JSON. Moves *text past the number. */
static const char *next_number(const char **text) {
    const char *c = *text;
    for (bool in_string = false; in_string || !strchr(NUMBER_START, *c); c++)
        if (*c == '\\')
            c++;
        else if (*c == '"')
            in_string = !in_string;
    *text = c + strspn(c, NUMBER_START "+.eE");
    return c;
}

/* The tree has its numbers in the order of the text. */
static bool keep_seeds(cJSON *value, const char **text, rf_error *err) {
    const char *digits = cJSON_IsNumber(value) ? next_number(text) : NULL;
    if (digits && value->string && strcmp(value->string, "seed") == 0) {
        value->type = cJSON_Raw;
        value->valuestring = rf_format(err, "%.*s", (int)(*text - digits), digits);
        return value->valuestring != NULL;
    }
    for (cJSON *child = value->child; child; child = child->next)
        if (!keep_seeds(child, text, err))
            return false;
    return true;
}

cJSON *rf_body_parse(const rf_http_call *http, rf_error *err) {
    const char *text = http->body.data;
    cJSON *body = rf_json_parse(text, http->body.size, err);
    if (body && (cJSON_IsObject(body) || rf_fail(err, RF_INVALID, "it must be one JSON object")) &&
        keep_seeds(body, &text, err))
        return body;
    rf_wrap(err, "the body");
    cJSON_Delete(body);
    return NULL;
}
