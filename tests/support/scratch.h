/* Temporary files for one test program, removed when it exits. Any failure here ends the program.
 * Names are relative to the program's own folder, and results live until exit. */
#ifndef RF_TESTS_SUPPORT_SCRATCH_H
#define RF_TESTS_SUPPORT_SCRATCH_H

#include <stddef.h>

/* Makes the folders that lead to the name, and returns its path. */
const char *rf_scratch_path(const char *name);
/* The same, and writes the file. */
const char *rf_scratch_write(const char *name, const void *data, size_t size);
const char *rf_scratch_text(const char *name, const char *text);

#endif
