#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static bool out_of_memory(size_t count, size_t size, rf_error *err) {
    return rf_fail(err, RF_TRANSIENT, "out of host memory for %zu items of %zu bytes", count, size);
}

/* A frame or a latent in small pages takes longer to fault in than to fill. It is only advice. */
static void prefer_huge_pages(char *memory, size_t bytes) {
    enum { HUGE_PAGE = 2 << 20 };
    size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
    if (bytes >= skipped + HUGE_PAGE)
        madvise(memory + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

void *rf_calloc(size_t count, size_t size, rf_error *err) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        out_of_memory(count, size, err);
    else
        prefer_huge_pages(memory, count * size);
    return memory;
}

char *rf_strdup(const char *text, rf_error *err) {
    size_t size = strlen(text) + 1;
    char *copy = rf_calloc(size, 1, err);
    return copy ? memcpy(copy, text, size) : NULL;
}

char *rf_format(rf_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = NULL;
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length >= 0)
        return text;
    rf_fail(err, RF_TRANSIENT, "out of host memory for a string");
    return NULL;
}

bool rf_grow(void *array, size_t *capacity, size_t needed, size_t item_size, rf_error *err) {
    if (needed <= *capacity)
        return true;
    size_t count = needed > 2 * *capacity ? needed : 2 * *capacity;
    char *items;
    memcpy(&items, array, sizeof items);
    items = reallocarray(items, count, item_size);
    if (!items)
        return out_of_memory(count, item_size, err);
    memset(items + *capacity * item_size, 0, (count - *capacity) * item_size);
    memcpy(array, &items, sizeof items);
    *capacity = count;
    return true;
}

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
