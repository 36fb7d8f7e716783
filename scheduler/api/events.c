/* A stream of server-sent events, on its connection's thread. */
#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "scheduler/api/news.h"
#include "scheduler/api/routes.h"
#include "scheduler/api/sighting.h"

#include <string.h>

/* A comment, so that no proxy takes the connection for dead. */
#define HEARTBEAT ":\n\n"

enum { HEARTBEAT_SECONDS = 10, BLOCK_BYTES = 16 << 10 };

typedef struct {
    rf_news news;
    const rf_http_call *http;
    rf_buffer out;
    size_t sent;
} stream;

static bool refill(stream *s, rf_error *err) {
    s->out.size = s->sent = 0;
    for (double due = rf_clock_seconds() + HEARTBEAT_SECONDS; s->out.size == 0;) {
        if (rf_clock_seconds() > due)
            return rf_buffer_append(&s->out, HEARTBEAT, strlen(HEARTBEAT), err);
        if (!rf_api_sleep(s->http, RF_API_POLL_MS, err) || !rf_news_gather(&s->news, &s->out, err))
            return false;
    }
    return true;
}

/* After a failure the client connects again, and so learns the cause. */
static ssize_t read_events(void *context, uint64_t position, char *buffer, size_t size) {
    (void)position;
    stream *s = context;
    if (s->sent == s->out.size && (s->news.has_ended || !refill(s, &(rf_error){0})))
        return RF_HTTP_END;
    size = RF_MIN(size, s->out.size - s->sent);
    memcpy(buffer, s->out.data + s->sent, size);
    s->sent += size;
    return (ssize_t)size;
}

static void close_stream(void *context) {
    stream *s = context;
    rf_api_end_waiting(s->news.api);
    rf_news_free(&s->news);
    free(s->out.data);
    free(s);
}

static bool read_query(rf_api_call *call, rf_news *news, rf_error *err) {
    if (!rf_api_query_name(call, "id", news->id, sizeof news->id, err) ||
        !rf_api_query_name(call, "batch", news->batch, sizeof news->batch, err))
        return false;
    if (!*news->id)
        return true;
    rf_sighting s;
    bool ok = rf_sighting_take(call->api, news->id, &s, err) &&
              (*s.job.labels.id ||
               rf_api_refuse(call, RF_API_NOT_FOUND, err, "there is no job %s", news->id));
    rf_sighting_free(&s);
    return ok;
}

bool rf_api_follow_events(rf_api_call *call, rf_error *err) {
    stream *s = rf_calloc(1, sizeof *s, err);
    if (!s || !rf_api_begin_waiting(call->api, err)) {
        free(s);
        return false;
    }
    *s = (stream){.news.api = call->api, .http = call->http, .out.limit = SIZE_MAX};
    if (!read_query(call, &s->news, err) || !rf_news_gather(&s->news, &s->out, err)) {
        close_stream(s);
        return false;
    }
    rf_http_source source = {read_events, close_stream, s, RF_HTTP_UNKNOWN_SIZE, BLOCK_BYTES};
    rf_http_reply_from(call->http, RF_API_OK, "text/event-stream", source);
    rf_http_add_header(call->http, "X-Accel-Buffering", "no"); /* or nginx would hold events back */
    return true;
}
