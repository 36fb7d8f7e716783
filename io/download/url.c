#include "io/download/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

static bool is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

static bool read_origin(CURLU *parsed, rf_url *url) {
    char *scheme = NULL, *host = NULL, *port = NULL;
    bool ok = !curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) &&
              (strcmp(scheme, "https") == 0 || strcmp(scheme, "http") == 0) &&
              !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
              !curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) &&
              snprintf(url->origin, sizeof url->origin, "%s://%s:%s", scheme, host, port) <
                  (int)sizeof url->origin;
    url->secure = ok && strcmp(scheme, "https") == 0;
    url->loopback = ok && is_loopback(host);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    return ok;
}

static bool read_path(CURLU *parsed, rf_url *url) {
    char *path = NULL;
    bool ok = !curl_url_get(parsed, CURLUPART_PATH, &path, CURLU_URLDECODE) &&
              snprintf(url->path, sizeof url->path, "%s", path) < (int)sizeof url->path;
    curl_free(path);
    return ok;
}

bool rf_url_parse(const char *text, rf_url *url, rf_error *err) {
    CURLU *parsed = curl_url();
    CURLUcode code = parsed ? curl_url_set(parsed, CURLUPART_URL, text, 0) : CURLUE_OUT_OF_MEMORY;
    bool ok =
        (!code || rf_fail(err, RF_INVALID, "the URL is malformed: %s", curl_url_strerror(code))) &&
        (read_origin(parsed, url) || rf_fail(err, RF_INVALID, "the URL is not https or http")) &&
        (read_path(parsed, url) ||
         rf_fail(err, RF_INVALID, "the URL's path is too long, or holds a control character"));
    curl_url_cleanup(parsed);
    return ok;
}

bool rf_url_same_origin(const rf_url *a, const rf_url *b) {
    return strcasecmp(a->origin, b->origin) == 0;
}
