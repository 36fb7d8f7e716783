/* Paths as text; nothing here touches the disk. */
#ifndef RF_BASE_PATHS_H
#define RF_BASE_PATHS_H

#include "base/error.h"

/* Fails unless `path`, joined to any folder, names something inside it in exactly one way: it is
 * relative, has no empty, "." or ".." part, and is UTF-8 without control characters. */
bool rf_path_check_inner(const char *path, rf_error *err);

#endif
