#include "scheduler/api/router.h"

#include "base/numbers.h"
#include "base/text.h"
#include "scheduler/api/assets.h"
#include "scheduler/api/guard.h"
#include "scheduler/api/routes.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *method;
    const char *path; /* its first '*' is a name, which has fewer bytes than `name_size` */
    rf_api_route *run;
    size_t name_size;
} route;

static const route routes[] = {
    {"POST", "/v1/session", rf_api_open_session, 0},
    {"GET", "/v1/farm", rf_api_get_farm, 0},
    {"GET", "/v1/workers", rf_api_list_workers, 0},
    {"GET", "/v1/pools", rf_api_list_pools, 0},
    {"GET", "/v1/models", rf_api_list_models, 0},
    {"GET", "/v1/jobs", rf_api_list_jobs, 0},
    {"POST", "/v1/jobs", rf_api_submit_job, 0},
    {"GET", "/v1/jobs/*", rf_api_get_job, RF_ID_SIZE},
    {"DELETE", "/v1/jobs/*", rf_api_delete_job, RF_ID_SIZE},
    {"POST", "/v1/jobs/*/*", rf_api_act_on_job, RF_ID_SIZE},
    {"GET", "/v1/batches", rf_api_list_batches, 0},
    {"POST", "/v1/batches", rf_api_submit_batch, 0},
    {"GET", "/v1/batches/*", rf_api_get_batch, RF_LABEL_SIZE},
    {"DELETE", "/v1/batches/*", rf_api_delete_batch, RF_LABEL_SIZE},
    {"POST", "/v1/batches/*/*", rf_api_act_on_batch, RF_LABEL_SIZE},
    {"GET", "/v1/events", rf_api_follow_events, 0},
    {"POST", "/v1/videos/generations", rf_api_generate_video, 0},
    {"GET", "/v1/videos", rf_api_list_videos, 0},
    {"POST", "/v1/videos", rf_api_create_video, 0},
    {"GET", "/v1/videos/*", rf_api_get_video, RF_ID_SIZE},
    {"DELETE", "/v1/videos/*", rf_api_delete_video, RF_ID_SIZE},
    {"GET", "/v1/videos/*/content", rf_api_get_content, RF_ID_SIZE},
};

static bool has_path(const route *r, const rf_http_call *http) {
    return fnmatch(r->path, http->path, FNM_PATHNAME) == 0;
}

static const route *find_route(const rf_http_call *http) {
    const char *method = rf_http_only_reads(http) ? "GET" : http->method;
    for (const route *r = routes; r < routes + RF_COUNT(routes); r++)
        if (strcmp(r->method, method) == 0 && has_path(r, http))
            return r;
    return NULL;
}

static void refuse_stray(rf_api_call *call) {
    char methods[64] = "";
    for (const route *r = routes; r < routes + RF_COUNT(routes); r++) {
        size_t used = strlen(methods);
        if (has_path(r, call->http))
            snprintf(methods + used, sizeof methods - used, "%s%s", used ? ", " : "", r->method);
    }
    rf_error err;
    if (*methods)
        rf_api_refuse(call, RF_API_METHOD_NOT_ALLOWED, &err, "this path takes %s", methods);
    else
        rf_api_refuse(call, RF_API_NOT_FOUND, &err, "there is no such path: see /openapi.yaml");
    rf_api_reply_failure(call, &err);
    if (*methods)
        rf_http_add_header(call->http, "Allow", "%s", methods);
}

/* Every name that reaches a key of the store or of Redis from a path comes through here. */
static bool take_name(rf_api_call *call, const route *r, rf_error *err) {
    if (!r->name_size)
        return true;
    const char *start = call->http->path + strcspn(r->path, "*");
    char name[2 * RF_ID_SIZE];
    rf_text_clip(name, sizeof name, start, strcspn(start, "/"));
    RF_TEXT_SET(call->name, name);
    return rf_name_check(r->name_size == RF_ID_SIZE ? "id" : "batch", name, r->name_size, err);
}

static bool check_size(rf_api_call *call, rf_error *err) {
    if (call->http->is_crowded_out)
        return rf_fail(err, RF_TRANSIENT, "the bodies of calls under way fill the limit of %d MiB",
                       RF_HTTP_BODY_ROOM >> 20);
    return !call->http->is_too_large ||
           rf_api_refuse(call, RF_API_TOO_LARGE, err, "the body is over the limit of %d MiB",
                         RF_API_MAX_BODY >> 20);
}

/* No other site may frame the page, and nothing in a reply can run unless this server sent it as a
 * script. */
static void add_policies(rf_http_call *http) {
    rf_http_add_header(http, "Content-Security-Policy",
                       "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; "
                       "form-action 'self'; frame-ancestors 'none'");
    rf_http_add_header(http, "X-Content-Type-Options", "nosniff");
    rf_http_add_header(http, "Cache-Control", "no-store");
}

static void screen(void *api, rf_http_call *http) {
    rf_api_call call = {.api = api, .http = http};
    rf_error err;
    if (!find_route(http)) {
        if (!rf_assets_serve(http))
            refuse_stray(&call);
    } else if (!rf_guard_admit(&call, &err) || !check_size(&call, &err)) {
        rf_api_reply_failure(&call, &err);
    }
    add_policies(http);
}

static void answer(void *api, rf_http_call *http) {
    rf_api_call call = {.api = api, .http = http};
    const route *r = find_route(http);
    rf_error err;
    if (!check_size(&call, &err) || !take_name(&call, r, &err) || !r->run(&call, &err))
        rf_api_reply_failure(&call, &err);
    add_policies(http);
}

rf_http_handler rf_router_handler(rf_api *api) {
    return (rf_http_handler){screen, answer, api, RF_API_MAX_BODY};
}
