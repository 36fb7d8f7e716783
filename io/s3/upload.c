#include "io/s3/upload.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/numbers.h"
#include "io/s3/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_PARTS = 10000 };
#define LEAST_PART_SIZE (16 * RF_MIB)

typedef struct {
    rf_s3 *s3;
    const char *key, *content_type, *path;
    FILE *file;
    rf_transfer_part progress; /* `before` counts the bytes sent, and `total` the file's */
    char *part;
    size_t part_size;
    char *id_query;    /* names the upload, once S3 has begun it */
    rf_buffer receipt; /* the XML that lists the parts */
} upload;

/* Reads the file's next part into a request that sends it. */
static bool read_part(upload *u, rf_s3_request *request, rf_error *err) {
    size_t size = RF_MIN(u->part_size, u->progress.total - u->progress.before);
    *request = (rf_s3_request){.method = "PUT",
                               .key = u->key,
                               .content_type = u->content_type,
                               .body = u->part,
                               .body_size = size,
                               .progress = rf_transfer_of_part(&u->progress)};
    if (fread(u->part, 1, size, u->file) == size)
        return true;
    return ferror(u->file) ? rf_fail_errno(err, "read", u->path)
                           : rf_fail(err, RF_INVALID, "%s shrank during the upload", u->path);
}

static bool report_standstill(void *context, uint64_t done, uint64_t total) {
    (void)done;
    rf_transfer progress = rf_transfer_of_part(context);
    return !progress.report || progress.report(progress.context, 0, total);
}

/* A request that carries none of the file, but which the caller may still stop. */
static rf_s3_request control_request(upload *u, const char *query, const char *result) {
    return (rf_s3_request){.method = "POST",
                           .key = u->key,
                           .query = query,
                           .content_type = u->content_type,
                           .result = result,
                           .progress = {report_standstill, &u->progress}};
}

static bool begin(upload *u, rf_error *err) {
    rf_s3_request request = control_request(u, "uploads=", "<InitiateMultipartUploadResult");
    rf_s3_reply reply;
    if (!rf_s3_send(u->s3, &request, &reply, err))
        return false;
    char id[1024];
    bool named = rf_s3_xml_text(reply.answer.body.data, "UploadId", id, sizeof id);
    free(reply.answer.body.data);
    if (!named)
        return rf_fail(err, RF_FATAL, "the server gave the upload no id");
    char *encoded = rf_s3_encode_value(id, err);
    u->id_query = encoded ? rf_format(err, "uploadId=%s", encoded) : NULL;
    free(encoded);
    return u->id_query != NULL;
}

static bool add_to_receipt(upload *u, const char *xml, rf_error *err) {
    return rf_buffer_append(&u->receipt, xml, strlen(xml), err);
}

static bool send_part(upload *u, int number, rf_error *err) {
    rf_s3_request request;
    if (!read_part(u, &request, err))
        return false;
    char *query = rf_format(err, "partNumber=%d&%s", number, u->id_query);
    request.query = query;
    rf_s3_reply reply;
    bool sent = query && rf_s3_send(u->s3, &request, &reply, err);
    free(query);
    if (!sent)
        return rf_wrap(err, "part %d", number);
    u->progress.before += request.body_size;

    char entry[sizeof reply.answer.etag + 64];
    snprintf(entry, sizeof entry, "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>", number,
             reply.answer.etag);
    return add_to_receipt(u, entry, err);
}

static bool send_parts(upload *u, rf_error *err) {
    bool ok = add_to_receipt(u, "<CompleteMultipartUpload>", err);
    for (int number = 1; ok && u->progress.before < u->progress.total; number++)
        ok = send_part(u, number, err);
    return ok && add_to_receipt(u, "</CompleteMultipartUpload>", err);
}

static bool check_arrival(upload *u, rf_error *err) {
    rf_store_status status;
    if (!rf_s3_stat(u->s3, u->key, &status, err))
        return false;
    return (status.exists && status.size == u->progress.total) ||
           rf_fail(err, RF_TRANSIENT, "the server lost the upload");
}

static bool complete(upload *u, rf_error *err) {
    rf_s3_request request = control_request(u, u->id_query, "<CompleteMultipartUploadResult");
    request.content_type = "application/xml";
    request.body = u->receipt.data;
    request.body_size = u->receipt.size;
    rf_s3_reply reply;
    bool ok = rf_s3_send(u->s3, &request, &reply, err);
    free(reply.answer.body.data);
    /* An earlier attempt may have ended the upload, and only its answer been lost. */
    if (!ok && reply.attempts > 1 && strcmp(reply.code, "NoSuchUpload") == 0)
        return check_arrival(u, err);
    return ok;
}

/* Parts that are left behind cost money, and no listing shows them. */
static void abandon(upload *u) {
    rf_s3_request request = {
        .method = "DELETE", .key = u->key, .query = u->id_query, .best_effort = true};
    rf_s3_reply reply;
    rf_error ignored;
    rf_s3_send(u->s3, &request, &reply, &ignored);
}

static bool send_in_parts(upload *u, rf_error *err) {
    if (!begin(u, err))
        return false;
    if (send_parts(u, err) && complete(u, err))
        return true;
    abandon(u);
    return false;
}

static bool send_whole(upload *u, rf_error *err) {
    rf_s3_request request;
    rf_s3_reply reply;
    return read_part(u, &request, err) && rf_s3_send(u->s3, &request, &reply, err);
}

static bool send_file(upload *u, rf_error *err) {
    struct stat status;
    if (fstat(fileno(u->file), &status) != 0)
        return rf_fail_errno(err, "read", u->path);
    if (!S_ISREG(status.st_mode))
        return rf_fail(err, RF_INVALID, "%s is not a regular file", u->path);
    uint64_t size = (uint64_t)status.st_size;
    u->progress.total = size;
    u->part_size = RF_MIN(size, RF_MAX(LEAST_PART_SIZE, rf_ceil_div(size, MAX_PARTS)));
    u->part = rf_calloc(u->part_size, 1, err);
    return u->part && (u->part_size < size ? send_in_parts(u, err) : send_whole(u, err));
}

bool rf_s3_upload(rf_s3 *s3, const char *key, const char *content_type, const char *path,
                  rf_transfer progress, rf_error *err) {
    upload u = {.s3 = s3,
                .key = key,
                .content_type = content_type,
                .path = path,
                .file = fopen(path, "rbe"),
                .progress = {.whole = progress},
                .receipt = {.limit = SIZE_MAX}};
    if (!u.file)
        return rf_fail_errno(err, "open", path);
    bool ok = send_file(&u, err);
    free(u.receipt.data);
    free(u.id_query);
    free(u.part);
    fclose(u.file);
    return ok;
}
