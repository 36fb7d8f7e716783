#include "base/paths.h"

#include <libgen.h>
#include <stdio.h>
#include <string.h>

rf_path rf_path_of(const char *text) {
    rf_path path;
    snprintf(path.text, sizeof path.text, "%s", text);
    return path;
}

rf_path rf_path_join(const char *folder, const char *name) {
    rf_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
    return path;
}

rf_path rf_path_folder(const char *path) {
    rf_path scratch = rf_path_of(path);
    return rf_path_of(dirname(scratch.text));
}
#include <utf8proc.h>

static bool is_printable_utf8(const char *text) {
    for (const utf8proc_uint8_t *at = (const utf8proc_uint8_t *)text; *at;) {
        utf8proc_int32_t c;
        utf8proc_ssize_t length = utf8proc_iterate(at, -1, &c);
        if (length <= 0 || utf8proc_category(c) == UTF8PROC_CATEGORY_CC)
            return false;
        at += length;
    }
    return true;
}

bool rf_path_check_inner(const char *path, rf_error *err) {
    if (!is_printable_utf8(path))
        return rf_fail(err, RF_INVALID, "a path must be UTF-8 without control characters");
    for (const char *part = path;; part++) {
        size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length)
            return rf_fail(err, RF_INVALID,
                           "\"%s\" must be a relative path with no empty, \".\" or \"..\" part",
                           path);
        part += length;
        if (*part == '\0')
            return true;
    }
}
