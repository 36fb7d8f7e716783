#include "base/buffer.h"

#include "base/alloc.h"

#include <string.h>

bool rf_buffer_append(rf_buffer *buffer, const void *data, size_t size, rf_error *err) {
    if (size > buffer->limit - buffer->size)
        return rf_fail(err, RF_INVALID, "it is larger than %zu bytes", buffer->limit);
    if (!rf_grow(&buffer->data, &buffer->capacity, buffer->size + size + 1, 1, err))
        return false;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return true;
}
