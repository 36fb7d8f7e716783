/* Turns a batch file, as people save one, into the JSON of its requests. It touches no file and
 * checks no field: the request's own codec does that. docs/batches.md has the rules. */
#ifndef RF_CLI_BATCH_READER_H
#define RF_CLI_BATCH_READER_H

#include "base/log.h"

#include <stddef.h>

typedef struct {
    const char *name;     /* of the file, whose ending is a hint */
    const char *encoding; /* as iconv names it; NULL to tell it from the bytes */
    const char *format;   /* "json", "table" or "list"; NULL to tell it from the text */
    /* Borrows the JSON, which has no NUL after it. RF_INVALID refuses this request alone. */
    bool (*take)(void *context, int line, const char *json, size_t size, rf_error *err);
    /* Hears of each bad line as an error, and of each guess. Line 0 is the whole file. */
    void (*tell)(void *context, rf_log_level level, int line, const char *message);
    void *context;
} rf_batch_reader;

/* Goes on after a bad line, and fails only for what spoils the whole file. */
bool rf_batch_reader_run(const rf_batch_reader *reader, const char *bytes, size_t size,
                         rf_error *err);

#endif
