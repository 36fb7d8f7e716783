#include "io/http.h"

#include "base/alloc.h"
#include "base/text.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { STATE_SIZE = 512, IDLE_SECONDS = 10, BACKLOG = 64, MAX_PORT = 65535 };

struct rf_http {
    struct MHD_Daemon *daemon;
    pthread_mutex_t lock;
    bool healthy;
    char state[STATE_SIZE];
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *text) {
    char line[STATE_SIZE + 1];
    snprintf(line, sizeof line, "%s\n", text);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(line), line, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, /* NOLINT: the library sets this signature */
                              void **state) {
    (void)version, (void)upload, (void)upload_size, (void)state;
    if (strcmp(path, "/healthz") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, "not found");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET");

    rf_http *http = context;
    char text[STATE_SIZE];
    pthread_mutex_lock(&http->lock);
    unsigned status = http->healthy ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
    RF_TEXT_SET(text, http->state);
    pthread_mutex_unlock(&http->lock);
    return reply(connection, status, text);
}

static bool is_port(const char *text) {
    char *end;
    long port = strtol(text, &end, 10);
    return !*end && port >= 1 && port <= MAX_PORT;
}

static struct addrinfo *resolve(const char *address, rf_error *err) {
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address || !is_port(colon + 1)) {
        rf_fail(err, RF_INVALID, "it must be host:port, like 127.0.0.1:8080");
        return NULL;
    }
    char host[256];
    size_t brackets = address[0] == '[' && colon[-1] == ']';
    rf_text_clip(host, sizeof host, address + brackets, (size_t)(colon - address) - 2 * brackets);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found = NULL;
    int code = getaddrinfo(host, colon + 1, &hints, &found);
    if (code != 0)
        rf_fail(err, RF_INVALID, "%s", gai_strerror(code));
    return found;
}

/* The library could bind too, but would not say why it failed. Returns -1 on failure. */
static int listen_on(const char *address, rf_error *err) {
    struct addrinfo *at = resolve(address, err);
    if (!at)
        return -1;
    int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(fd, at->ai_addr, at->ai_addrlen) != 0 || listen(fd, BACKLOG) != 0) {
        rf_fail(err, RF_FATAL, "%s", strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(at);
    return fd;
}

static bool start(rf_http *http, const char *address, rf_error *err) {
    int fd = listen_on(address, err);
    if (fd < 0)
        return false;
    http->daemon = MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                    answer, http, MHD_OPTION_LISTEN_SOCKET, fd,
                                    MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    return http->daemon || rf_fail(err, RF_FATAL, "the HTTP server did not start");
}

rf_http *rf_http_open(const char *address, rf_error *err) {
    rf_http *http = rf_calloc(1, sizeof *http, err);
    if (!http)
        return NULL;
    *http = (rf_http){.lock = PTHREAD_MUTEX_INITIALIZER, .state = "starting"};
    if (start(http, address, err))
        return http;
    rf_wrap(err, "cannot listen on %s", address);
    free(http);
    return NULL;
}

static void set_state(rf_http *http, bool healthy, const char *state) {
    if (!http)
        return;
    pthread_mutex_lock(&http->lock);
    http->healthy = healthy;
    RF_TEXT_SET(http->state, state);
    pthread_mutex_unlock(&http->lock);
}

void rf_http_set_health(rf_http *http, const char *problem) {
    set_state(http, !problem, problem ? problem : "ok");
}

void rf_http_set_role(rf_http *http, const char *role) {
    char state[STATE_SIZE];
    snprintf(state, sizeof state, "ok: %s", role);
    set_state(http, true, state);
}

void rf_http_close(rf_http *http) {
    if (http)
        MHD_stop_daemon(http->daemon);
    free(http);
}
