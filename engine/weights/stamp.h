/* A stamp stands for files as they were when they were opened, without reading them: it changes
 * when one of them is written to, replaced or removed. It starts zeroed, and order matters. */
#ifndef RF_ENGINE_WEIGHTS_STAMP_H
#define RF_ENGINE_WEIGHTS_STAMP_H

#include "base/sha256.h"
#include "engine/weights/weights.h"

/* The time, as files are dated. Take it before opening them, and pass it as `opened_ns`. */
int64_t rf_stamp_clock(void);

bool rf_stamp_bytes(rf_sha256 *stamp, const void *data, size_t size, rf_error *err);
/* A file that is gone, or may have changed since it was opened, makes the stamp unlike any other.
 * Both accept NULL, and add nothing. */
bool rf_stamp_file(rf_sha256 *stamp, const char *path, int64_t opened_ns, rf_error *err);
bool rf_stamp_weights(rf_sha256 *stamp, const rf_weights *weights, int64_t opened_ns,
                      rf_error *err);

#endif
