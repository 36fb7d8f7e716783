/* Whole files and folders. Errors name the path. */
#ifndef RF_BASE_FILES_H
#define RF_BASE_FILES_H

#include "base/error.h"

#include <stddef.h>

/* All follow symbolic links. */
bool rf_is_file(const char *path);
bool rf_is_folder(const char *path);
bool rf_is_same_file(const char *path, const char *other);

/* Fails with errno's text; the kind says whether the path or the moment is at fault. */
bool rf_fail_errno(rf_error *err, const char *action, const char *path);

/* The caller frees the result, which has a NUL after its *size bytes. Reads pipes too. */
char *rf_file_read(const char *path, size_t max_size, size_t *size, rf_error *err);
/* The file appears whole, and flushed to disk, or not at all. */
bool rf_file_write(const char *path, const void *data, size_t size, rf_error *err);
/* Makes the parents too. A folder that exists is no error. */
bool rf_folder_make(const char *path, rf_error *err);
/* The same for the folder in which `path` lies. */
bool rf_folder_make_parent(const char *path, rf_error *err);

#endif
