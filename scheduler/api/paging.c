#include "scheduler/api/paging.h"

#include "base/alloc.h"

#include <limits.h>
#include <string.h>

enum { USUAL_LIMIT = 20, MAX_LIMIT = 1000 };

bool rf_paging_read_limit(const rf_api_call *call, size_t *limit, rf_error *err) {
    const char *text = rf_http_query(call->http, "limit");
    char *end = NULL;
    *limit = text ? strtoull(text, &end, 10) : USUAL_LIMIT;
    return !text || (!*end && *limit >= 1 && *limit <= MAX_LIMIT) ||
           rf_fail(err, RF_INVALID, "limit is \"%s\", must be 1 to %d", text, MAX_LIMIT);
}

static bool add_state(const char *name, size_t length, unsigned *states, rf_error *err) {
    for (unsigned state = 0; state < RF_JOB_STATES; state++) {
        const char *known = rf_job_state_names[state];
        if (strlen(known) == length && strncmp(known, name, length) == 0) {
            *states |= 1U << state;
            return true;
        }
    }
    return rf_fail(err, RF_INVALID,
                   "state has \"%.*s\", must be queued, denoising, decoding, paused, done, failed "
                   "or cancelled",
                   (int)length, name);
}

static bool read_states(const char *text, unsigned *states, rf_error *err) {
    *states = text ? 0 : UINT_MAX;
    while (text) {
        size_t length = strcspn(text, ",");
        if (!add_state(text, length, states, err))
            return false;
        text = text[length] ? text + length + 1 : NULL;
    }
    return true;
}

static bool read_query(const rf_api_call *call, rf_index_query *query, rf_error *err) {
    const char *order = rf_http_query(call->http, "order");
    query->oldest_first = order && strcmp(order, "asc") == 0;
    if (order && !query->oldest_first && strcmp(order, "desc") != 0)
        return rf_fail(err, RF_INVALID, "order is \"%s\", must be asc or desc", order);
    return rf_paging_read_limit(call, &query->limit, err) &&
           read_states(rf_http_query(call->http, "state"), &query->states, err) &&
           rf_api_query_name(call, "batch", query->batch, sizeof query->batch, err) &&
           rf_api_query_name(call, "after", query->after, sizeof query->after, err);
}

static bool select_page(rf_api *api, const rf_index_query *query, rf_index_page *page,
                        rf_error *err) {
    page->entries = rf_calloc(query->limit, sizeof *page->entries, err);
    rf_index *index = page->entries ? rf_indexer_lock(&api->indexer, err) : NULL;
    if (!index)
        return false;
    bool ok = rf_index_select(index, query, page, err);
    rf_indexer_unlock(&api->indexer);
    return ok;
}

/* Redis is a moment ahead of the index, so a job may have left the list. */
static bool add_jobs(rf_api *api, const rf_index_page *page, unsigned states,
                     rf_job_describer *describe, cJSON *data, rf_error *err) {
    rf_live *live = rf_live_pool_borrow(&api->redis, err);
    bool ok = live != NULL;
    for (size_t i = 0; ok && i < page->count; i++) {
        rf_sighting s;
        ok = rf_sighting_read(live, page->entries[i].id, &s, err);
        if (ok && *s.job.labels.id && (states >> s.job.state & 1))
            cJSON_AddItemToArray(data, describe(&s, err));
        rf_sighting_free(&s);
    }
    rf_live_pool_return(&api->redis, live);
    return ok;
}

static void add_bounds(cJSON *list, const rf_index_page *page) {
    if (page->count > 0) {
        cJSON_AddStringToObject(list, "first_id", page->entries[0].id);
        cJSON_AddStringToObject(list, "last_id", page->entries[page->count - 1].id);
    } else {
        cJSON_AddNullToObject(list, "first_id");
        cJSON_AddNullToObject(list, "last_id");
    }
    cJSON_AddBoolToObject(list, "has_more", page->has_more);
    cJSON_AddNumberToObject(list, "total", (double)page->total);
}

bool rf_paging_reply(rf_api_call *call, rf_job_describer *describe, rf_error *err) {
    rf_index_query query;
    rf_index_page page = {0};
    cJSON *data, *list = rf_api_new_list(&data);
    bool ok = read_query(call, &query, err) && select_page(call->api, &query, &page, err) &&
              add_jobs(call->api, &page, query.states, describe, data, err);
    if (ok)
        add_bounds(list, &page);
    free(page.entries);
    return rf_api_reply_if(ok, call, list, err);
}
