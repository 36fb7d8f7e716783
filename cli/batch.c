#include "cli/batch.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/request_flags.h"

#include <assert.h>
#include <search.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { MAX_SHOWN_FAULTS = 20, ID_DIGITS = 12 };

static_assert(offsetof(rf_batch_row, request.labels.id) == 0, "a row is its own key in the index");

static int compare_ids(const void *a, const void *b) {
    return strcmp(a, b);
}

static rf_batch_row *find(const rf_batch *batch, const char *id) {
    rf_batch_row **node = tfind(id, &batch->index, compare_ids);
    return node ? *node : NULL;
}

const rf_batch_row *rf_batch_find(const rf_batch *batch, const char *id) {
    return find(batch, id);
}

char *rf_batch_locate(const rf_batch *batch, const char *path, bool from_flag, rf_error *err) {
    const char *slash = batch->file ? strrchr(batch->file, '/') : NULL;
    if (!slash || from_flag || *path == '/')
        return rf_strdup(path, err);
    return rf_format(err, "%.*s/%s", (int)(slash - batch->file), batch->file, path);
}

/* The same line twice asks for two videos, each with a seed of its own. */
static void make_id(const rf_batch *batch, rf_request *request) {
    char *id = request->labels.id;
    snprintf(id, RF_ID_SIZE, "%.*s", ID_DIGITS, request->digest.hex);
    rf_batch_row *first = find(batch, id);
    if (first)
        snprintf(id + ID_DIGITS, RF_ID_SIZE - ID_DIGITS, "-%d", ++first->repeats + 1);
}

/* Keeps or frees the request that lies in the row after the last. */
static bool add_row(rf_batch *batch, int line, rf_error *err) {
    rf_batch_row *row = &batch->rows[batch->count];
    row->line = line;
    if (batch->revise && !batch->revise(batch->context, &row->request, err)) {
        rf_request_free(&row->request);
        return false;
    }
    if (!*row->request.labels.id)
        make_id(batch, &row->request);
    rf_batch_row **node = tsearch(row, &batch->index, compare_ids);
    if (node && *node == row) {
        batch->count++;
        return true;
    }
    rf_request_free(&row->request);
    if (!node)
        return rf_fail(err, RF_FATAL, "out of host memory for the batch");
    return rf_sha256_equal(&(*node)->request.digest, &row->request.digest) ||
           rf_fail(err, RF_INVALID, "line %d has another request with the id %s", (*node)->line,
                   row->request.labels.id);
}

static bool add_text(rf_batch *batch, const char *text, size_t size, int line,
                     const cJSON *defaults, rf_error *err) {
    return rf_request_parse(text, size, defaults, &batch->rows[batch->count].request, err) &&
           add_row(batch, line, err);
}

/* Returns whether to go on. */
static bool note_fault(const rf_batch *batch, int line, size_t *faults, const rf_error *err) {
    if (err->kind != RF_INVALID || !batch->path)
        return false;
    if (++*faults <= MAX_SHOWN_FAULTS)
        rf_log(RF_LOG_ERROR, "%s:%d: %s", batch->path, line, err->message);
    return true;
}

static bool conclude(const rf_batch *batch, size_t faults, rf_error *err) {
    return faults == 0 || rf_fail(err, RF_INVALID, "%s has %zu bad request%s, so none was run",
                                  batch->path, faults, faults == 1 ? "" : "s");
}

static bool add_lines(rf_batch *batch, const char *text, const cJSON *defaults, rf_error *err) {
    size_t faults = 0;
    for (int line = 1; *text; line++) {
        size_t length = strcspn(text, "\r\n");
        if (strspn(text, " \t") < length && !add_text(batch, text, length, line, defaults, err) &&
            !note_fault(batch, line, &faults, err))
            return false;
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
    return conclude(batch, faults, err);
}

/* One object may be spread over several lines, as people write it by hand. */
static bool is_one_object(const char *text, size_t size) {
    rf_error ignored;
    cJSON *value = size <= RF_REQUEST_MAX_BYTES ? rf_json_parse(text, size, &ignored) : NULL;
    bool is_object = cJSON_IsObject(value);
    cJSON_Delete(value);
    return is_object;
}

static bool check_form(const char *path, const char *text, size_t size, rf_error *err) {
    char first = text[strspn(text, BLANKS)];
    if (strlen(text) < size)
        return rf_fail(err, RF_INVALID, "%s is UTF-16 or no text at all: save it as UTF-8", path);
    if (!first)
        return rf_fail(err, RF_INVALID, "%s holds no request", path);
    return first == '{' ||
           rf_fail(err, RF_INVALID, "%s must be JSON Lines: on each line one object, like %s", path,
                   "{\"prompt\": \"a red fox\"}");
}

static bool add_file(rf_batch *batch, const char *text, size_t size, const cJSON *defaults,
                     rf_error *err) {
    size_t mark = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0, most_rows = 1;
    text += mark;
    size -= mark;
    if (!check_form(batch->path, text, size, err))
        return false;
    for (const char *end = text; (end = strchr(end, '}')); end++)
        most_rows++;
    batch->rows = rf_calloc(most_rows, sizeof *batch->rows, err);
    if (!batch->rows)
        return false;
    if (!is_one_object(text, size))
        return add_lines(batch, text, defaults, err);
    return add_text(batch, text, size, 1, defaults, err) || rf_wrap(err, "%s", batch->path);
}

static bool read_file(const rf_args *args, rf_batch *batch, rf_error *err) {
    /* A bad flag is one fault, not one on each line. */
    rf_request trial;
    if (!rf_request_from_flags(args, "any", &trial, err))
        return false;
    rf_request_free(&trial);

    const char *path = args->operands.words[0];
    bool piped = strcmp(path, "-") == 0;
    batch->file = piped ? NULL : path;
    batch->path = piped ? "standard input" : path;
    size_t size;
    char *text = rf_file_read(piped ? "/dev/stdin" : path, RF_GIB, &size, err);
    cJSON *defaults = text ? rf_request_flags_json(args, err) : NULL;
    bool ok = defaults && add_file(batch, text, size, defaults, err);
    cJSON_Delete(defaults);
    free(text);
    return ok;
}

bool rf_batch_read(const rf_args *args, rf_batch *batch, rf_error *err) {
    if (args->operands.count > 0)
        return read_file(args, batch, err);
    batch->rows = rf_calloc(1, sizeof *batch->rows, err);
    return batch->rows && rf_request_from_flags(args, NULL, &batch->rows[0].request, err) &&
           add_row(batch, 0, err);
}

bool rf_batch_check(const rf_batch *batch, bool (*check)(void *context, size_t row, rf_error *err),
                    void *context, rf_error *err) {
    size_t faults = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (!check(context, i, err) && !note_fault(batch, batch->rows[i].line, &faults, err))
            return false;
    return conclude(batch, faults, err);
}

static void keep_row(void *row) {
    (void)row;
}

void rf_batch_free(rf_batch *batch) {
    tdestroy(batch->index, keep_row);
    for (size_t i = 0; i < batch->count; i++)
        rf_request_free(&batch->rows[i].request);
    free(batch->rows);
    *batch = (rf_batch){0};
}
