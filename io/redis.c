#include "io/redis.h"

#include "base/alloc.h"

#include <curl/curl.h>
#include <string.h>
#include <sys/time.h>

static const struct timeval timeout = {.tv_sec = 5};

struct rf_redis {
    char *host, *port, *user, *password, *path; /* libcurl's; NULL where the URL has none */
    redisContext *connection;
    redisReply *reply;
};

static char *url_part(CURLU *url, CURLUPart part) {
    char *text = NULL;
    curl_url_get(url, part, &text, CURLU_URLDECODE);
    return text;
}

static bool parse_url(rf_redis *redis, const char *text, rf_error *err) {
    if (strncmp(text, "rediss://", strlen("rediss://")) == 0)
        return rf_fail(err, RF_INVALID, "Redis over TLS (rediss://) is not supported");
    CURLU *url = curl_url();
    if (strncmp(text, "redis://", strlen("redis://")) == 0 &&
        curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK) {
        redis->host = url_part(url, CURLUPART_HOST);
        redis->port = url_part(url, CURLUPART_PORT);
        redis->user = url_part(url, CURLUPART_USER);
        redis->password = url_part(url, CURLUPART_PASSWORD);
        redis->path = url_part(url, CURLUPART_PATH);
    }
    curl_url_cleanup(url);
    if (!redis->host || !redis->path || redis->path[strspn(redis->path, "/0123456789")])
        return rf_fail(err, RF_INVALID,
                       "the Redis URL must be redis://[[user]:password@]host[:port][/database]");
    if (redis->host[0] == '[') { /* IPv6 */
        size_t length = strlen(redis->host) - 2;
        memmove(redis->host, redis->host + 1, length);
        redis->host[length] = '\0';
    }
    return true;
}

rf_redis *rf_redis_open(const char *url, rf_error *err) {
    rf_redis *redis = rf_calloc(1, sizeof *redis, err);
    if (redis && parse_url(redis, url, err))
        return redis;
    rf_redis_close(redis);
    return NULL;
}

void rf_redis_close(rf_redis *redis) {
    if (!redis)
        return;
    freeReplyObject(redis->reply);
    redisFree(redis->connection);
    curl_free(redis->host);
    curl_free(redis->port);
    curl_free(redis->user);
    curl_free(redis->password);
    curl_free(redis->path);
    free(redis);
}

static int port_number(const rf_redis *redis) {
    return redis->port ? (int)strtol(redis->port, NULL, 10) : 6379;
}

/* A connection is of no use after a timeout, and may be a demoted server's after an error. */
static bool hang_up(rf_redis *redis, rf_error_kind kind, const char *cause, rf_error *err) {
    rf_fail(err, kind, "Redis at %s:%d: %s", redis->host, port_number(redis), cause);
    redisFree(redis->connection);
    redis->connection = NULL;
    return false;
}

static bool is_denial(const char *error) {
    return strstr(error, "NOAUTH") || strstr(error, "WRONGPASS") || strstr(error, "NOPERM") ||
           strstr(error, "ERR AUTH") || strstr(error, "ERR DB index");
}

static bool exchange(rf_redis *redis, const char **words, rf_error *err) {
    int count = 0;
    while (words[count])
        count++;
    freeReplyObject(redis->reply);
    redis->reply = redisCommandArgv(redis->connection, count, words, NULL);
    if (!redis->reply)
        return hang_up(redis, RF_TRANSIENT, redis->connection->errstr, err);
    if (redis->reply->type != REDIS_REPLY_ERROR)
        return true;
    const char *error = redis->reply->str;
    return hang_up(redis, is_denial(error) ? RF_FATAL : RF_TRANSIENT, error, err);
}

static bool dial(rf_redis *redis, rf_error *err) {
    redisContext *c = redisConnectWithTimeout(redis->host, port_number(redis), timeout);
    redis->connection = c;
    if (!c || c->err || redisSetTimeout(c, timeout) != REDIS_OK)
        return hang_up(redis, RF_TRANSIENT, c ? c->errstr : "out of host memory", err);
    const char *user = redis->user && *redis->user ? redis->user : "default";
    const char *database = redis->path + 1;
    return (!redis->password ||
            exchange(redis, (const char *[]){"AUTH", user, redis->password, NULL}, err)) &&
           (!*database || exchange(redis, (const char *[]){"SELECT", database, NULL}, err));
}

const redisReply *rf_redis_call(rf_redis *redis, const char **words, rf_error *err) {
    return (redis->connection || dial(redis, err)) && exchange(redis, words, err) ? redis->reply
                                                                                  : NULL;
}

redisReply *rf_redis_take_reply(rf_redis *redis) {
    redisReply *reply = redis->reply;
    redis->reply = NULL;
    return reply;
}
