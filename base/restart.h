/* A process that starts itself anew, and so is rid of whatever its threads and drivers hold. */
#ifndef RF_BASE_RESTART_H
#define RF_BASE_RESTART_H

#include "base/error.h"

/* Runs the program again under the same process id, with the same arguments and environment, and
 * with `note` for it to find. Flushes no stream. Returns only on failure. */
bool rf_restart(const char *note, rf_error *err);
/* What the process before left, or NULL if this is the first. */
const char *rf_restart_note(void);

#endif
