/* Bytes that grow as they arrive. Start zeroed, with `limit` set; release `data` with free(). */
#ifndef RF_BASE_BUFFER_H
#define RF_BASE_BUFFER_H

#include "base/error.h"

#include <stddef.h>

typedef struct {
    char *data; /* after any append, even of nothing, a NUL follows its `size` bytes */
    size_t size, capacity;
    size_t limit; /* growing beyond it is RF_INVALID */
} rf_buffer;

bool rf_buffer_append(rf_buffer *buffer, const void *data, size_t size, rf_error *err);

#endif
