/* Paths as text; nothing here touches the disk. */
#ifndef RF_BASE_PATHS_H
#define RF_BASE_PATHS_H

#include "base/error.h"

#include <limits.h>

/* One that is too long is cut, to a length that the system then refuses. */
typedef struct {
    char text[PATH_MAX + 1];
} rf_path;

rf_path rf_path_of(const char *text);
rf_path rf_path_join(const char *folder, const char *name);
/* All but the last part: "." for a bare name, and "/" for "/". */
rf_path rf_path_folder(const char *path);

/* Fails unless `path`, joined to any folder, names something inside it in exactly one way: it is
 * relative, has no empty, "." or ".." part, and is UTF-8 without control characters. */
bool rf_path_check_inner(const char *path, rf_error *err);

#endif
