#include "engine/weights/mapping.h"

#include "base/files.h"
#include "base/json.h"
#include "base/numbers.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_JSON_ERROR_BYTES = 4096 };

static bool fail_to_open(const char *path, rf_error *err) {
    bool absent = errno == ENOENT;
    rf_fail_errno(err, "open", path);
    struct stat status;
    if (absent && lstat(path, &status) == 0)
        rf_fail(err, RF_INVALID, "%s is a link to a file that does not exist", path);
    return false;
}

static bool map_descriptor(rf_mapping *m, int fd, const char *path, rf_error *err) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return rf_fail_errno(err, "examine", path);
    if (!S_ISREG(status.st_mode))
        return rf_fail(err, RF_INVALID, "%s is not a regular file", path);
    if (status.st_size == 0)
        return rf_fail(err, RF_INVALID, "%s is empty: download it again", path);
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return rf_fail_errno(err, "map", path);
    /* The lock lasts as long as the mapping, and tells a cache that the file is in use. */
    flock(fd, LOCK_SH | LOCK_NB);
    *m = (rf_mapping){data, (size_t)status.st_size};
    return true;
}

/* A safetensors file may start with any byte, '<' too, but has a zero among its first eight. */
static bool is_text_that_opens_with(const rf_mapping *m, char first) {
    size_t head = RF_MIN(m->size, 64), at = 0;
    while (at < head && strchr(" \t\r\n\xEF\xBB\xBF", m->data[at]))
        at++;
    return at < head && m->data[at] == first && !memchr(m->data, '\0', head);
}

static rf_cursor trimmed_bytes(const rf_mapping *m) {
    rf_cursor bytes = rf_mapping_bytes(m);
    while (bytes.size > 0 && isspace((uint8_t)bytes.data[bytes.size - 1]))
        bytes.size--;
    return bytes;
}

static bool fail_with_quote(const rf_mapping *m, const char *path, rf_error *err) {
    return rf_fail(err, RF_INVALID, "%s holds only a server's error (%s): download it again", path,
                   rf_cursor_show(trimmed_bytes(m)).text);
}

/* Refuses an object such as {"error": "Not found"}. */
static bool check_not_json_error(const rf_mapping *m, const char *path, rf_error *err) {
    static const char *const keys[] = {"error", "errors", "message", "Message", "detail"};
    if (m->size > MAX_JSON_ERROR_BYTES || !rf_mapping_is_json(m))
        return true;
    cJSON *root = rf_json_parse(m->data, m->size, &(rf_error){0});
    bool is_error = false;
    for (size_t i = 0; i < RF_COUNT(keys); i++)
        is_error |= rf_json_get(root, keys[i]) != NULL;
    cJSON_Delete(root);
    return !is_error || fail_with_quote(m, path, err);
}

/* As "Entry not found" and "404: Not Found" are. */
static bool is_one_short_sentence(const rf_mapping *m) {
    rf_cursor line = trimmed_bytes(m);
    rf_excerpt shown = rf_cursor_show(line);
    return rf_cursor_is(line, shown.text) && isalnum(shown.text[0]) && strchr(shown.text, ' ');
}

static bool check_content(const rf_mapping *m, const char *path, rf_error *err) {
    if (rf_mapping_starts_with(m, "version https://git-lfs"))
        return rf_fail(err, RF_INVALID, "%s is a Git LFS pointer: run git lfs pull", path);
    if (is_text_that_opens_with(m, '<'))
        return rf_fail(err, RF_INVALID,
                       "%s is an HTML or XML page, likely a server's error: download it again",
                       path);
    if (is_one_short_sentence(m))
        return fail_with_quote(m, path, err);
    return check_not_json_error(m, path, err);
}

bool rf_mapping_open(rf_mapping *m, const char *path, rf_error *err) {
    *m = (rf_mapping){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* or a pipe would wait for a writer */
    if (fd < 0)
        return fail_to_open(path, err);
    bool mapped = map_descriptor(m, fd, path, err);
    close(fd);
    return mapped && check_content(m, path, err);
}

bool rf_mapping_starts_with(const rf_mapping *m, const char *prefix) {
    size_t size = strlen(prefix);
    return m->size >= size && memcmp(m->data, prefix, size) == 0;
}

bool rf_mapping_is_json(const rf_mapping *m) {
    return is_text_that_opens_with(m, '{');
}

rf_cursor rf_mapping_bytes(const rf_mapping *m) {
    return (rf_cursor){m->data, m->size, false};
}

void rf_mapping_close(rf_mapping *m) {
    if (m->data)
        munmap((void *)m->data, m->size);
    *m = (rf_mapping){0};
}

static bool leaves_brackets_open(const rf_mapping *m) {
    ptrdiff_t depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < m->size; at++) {
        char c = m->data[at];
        if (c == '"')
            in_string = !in_string;
        else if (in_string)
            at += c == '\\';
        else
            depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
    return depth > 0;
}

cJSON *rf_mapping_parse_json(const rf_mapping *m, rf_error *err) {
    cJSON *root = rf_json_parse(m->data, m->size, err);
    if (!root && leaves_brackets_open(m))
        rf_wrap(err, "seems truncated at %zu bytes", m->size);
    return root;
}

cJSON *rf_mapping_read_json(const char *path, rf_error *err) {
    rf_mapping file;
    cJSON *root = NULL;
    if (rf_mapping_open(&file, path, err)) {
        root = rf_mapping_parse_json(&file, err);
        if (!root)
            rf_wrap(err, "%s", path);
    }
    rf_mapping_close(&file);
    return root;
}
