/* A password or a token in a file of its own. */
#ifndef RF_IO_SECRET_FILE_H
#define RF_IO_SECRET_FILE_H

#include "base/error.h"

/* The one line in the file that `variable` names, without its line break. The caller frees it.
 * A failure is RF_FATAL, and shows neither the text nor the path, which may be the secret itself,
 * put into the wrong variable. */
char *rf_secret_file_read(const char *variable, rf_error *err);

#endif
