#include "io/s3/settings.h"

#include "base/alloc.h"
#include "base/environment.h"
#include "base/paths.h"
#include "io/certificates.h"

#include <string.h>

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

enum { MAX_PREFIX = 120 };

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static int length_without_end_slashes(const char *text) {
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == '/')
        length--;
    return (int)length;
}

static bool read_prefix(const char *text, rf_s3_settings *settings, rf_error *err) {
    int length = length_without_end_slashes(text);
    if (length > MAX_PREFIX)
        return rf_fail(err, RF_INVALID, "its prefix is longer than %d bytes", MAX_PREFIX);
    char *path = rf_format(err, "%.*s", length, text);
    if (path && (length == 0 || rf_path_check_inner(path, err)))
        settings->prefix = rf_format(err, "%s%s", path, length > 0 ? "/" : "");
    free(path);
    return settings->prefix != NULL;
}

static bool read_location(const char *location, rf_s3_settings *settings, rf_error *err) {
    const char *bucket = location + strlen("s3://");
    size_t length = strcspn(bucket, "/");
    if (length < 3 || length > 63 || strspn(bucket, LOWER_AND_DIGITS ".-") != length)
        return rf_fail(err, RF_INVALID,
                       "a bucket's name is 3 to 63 lower-case letters, digits, '.' and '-'");
    settings->bucket = rf_format(err, "%.*s", (int)length, bucket);
    return settings->bucket &&
           read_prefix(bucket + length + (bucket[length] == '/'), settings, err);
}

static bool read_region(rf_s3_settings *settings, rf_error *err) {
    const char *region = rf_env_text("AWS_REGION", rf_env_text("AWS_DEFAULT_REGION", "us-east-1"));
    if (region[strspn(region, LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")] != '\0')
        return rf_fail(err, RF_INVALID, "AWS_REGION is \"%s\", which is no region's name", region);
    settings->region = rf_strdup(region, err);
    return settings->region != NULL;
}

static char *aws_bucket_url(const char *bucket, const char *region, rf_error *err) {
    const char *domain = starts_with(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
    if (strchr(bucket, '.')) /* a wildcard certificate covers one label only */
        return rf_format(err, "https://s3.%s.%s/%s", region, domain, bucket);
    return rf_format(err, "https://%s.s3.%s.%s", bucket, region, domain);
}

static char *custom_bucket_url(const char *bucket, const char *endpoint, rf_error *err) {
    bool has_scheme = starts_with(endpoint, "http://") || starts_with(endpoint, "https://");
    if (has_scheme && !strchr("/", strchr(endpoint, '/')[2]) && !strpbrk(endpoint, "@?# "))
        return rf_format(err, "%.*s/%s", length_without_end_slashes(endpoint), endpoint, bucket);
    rf_fail(err, RF_INVALID, "AWS_ENDPOINT_URL must be http://host:port or https://host:port");
    return NULL;
}

static bool read_endpoint(rf_s3_settings *settings, rf_error *err) {
    const char *endpoint =
        rf_env_text("AWS_ENDPOINT_URL_S3", rf_env_text("AWS_ENDPOINT_URL", NULL));
    settings->bucket_url = endpoint ? custom_bucket_url(settings->bucket, endpoint, err)
                                    : aws_bucket_url(settings->bucket, settings->region, err);
    return settings->bucket_url != NULL;
}

static bool read_credential(const char *name, const char *fallback, char **value, rf_error *err) {
    const char *text = rf_env_text(name, fallback);
    if (!text)
        return rf_fail(err, RF_INVALID, "%s is not set", name);
    if (strpbrk(text, "\r\n"))
        return rf_fail(err, RF_INVALID, "%s holds a line break", name);
    *value = rf_strdup(text, err);
    return *value != NULL;
}

static bool read_ca_file(rf_s3_settings *settings, rf_error *err) {
    settings->ca_file = rf_strdup(rf_certificates_file("AWS_CA_BUNDLE"), err);
    return settings->ca_file != NULL;
}

bool rf_s3_settings_read(const char *location, rf_s3_settings *settings, rf_error *err) {
    *settings = (rf_s3_settings){0};
    return read_location(location, settings, err) && read_region(settings, err) &&
           read_endpoint(settings, err) &&
           read_credential("AWS_ACCESS_KEY_ID", NULL, &settings->access_key, err) &&
           read_credential("AWS_SECRET_ACCESS_KEY", NULL, &settings->secret_key, err) &&
           read_credential("AWS_SESSION_TOKEN", "", &settings->session_token, err) &&
           read_ca_file(settings, err) &&
           rf_env_count("AWS_MAX_ATTEMPTS", "5", 100, &settings->max_attempts, err) &&
           rf_env_count("REELFARM_S3_STALL_SECONDS", "30", 3600, &settings->stall_seconds, err);
}

void rf_s3_settings_free(rf_s3_settings *settings) {
    free(settings->bucket);
    free(settings->prefix);
    free(settings->bucket_url);
    free(settings->region);
    free(settings->access_key);
    free(settings->secret_key);
    free(settings->session_token);
    free(settings->ca_file);
    *settings = (rf_s3_settings){0};
}
