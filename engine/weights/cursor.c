#include "engine/weights/cursor.h"

#include "base/numbers.h"

#include <string.h>

rf_cursor rf_cursor_of(const char *text) {
    return (rf_cursor){text, strlen(text), false};
}

rf_cursor rf_cursor_take(rf_cursor *c, uint64_t size) {
    if (c->overrun || size > c->size) {
        *c = (rf_cursor){.data = c->data, .overrun = true};
        return *c;
    }
    rf_cursor taken = {c->data, size, false};
    c->data += size;
    c->size -= size;
    return taken;
}

rf_cursor rf_cursor_from(rf_cursor c, uint64_t offset) {
    rf_cursor_take(&c, offset);
    return c;
}

uint64_t rf_cursor_unsigned(rf_cursor *c, size_t bytes) {
    rf_cursor field = rf_cursor_take(c, bytes);
    uint64_t value = 0;
    for (size_t i = field.size; i-- > 0;)
        value = value << 8 | (uint8_t)field.data[i];
    return value;
}

int64_t rf_cursor_signed(rf_cursor *c, size_t bytes) {
    uint64_t sign = bytes ? (uint64_t)1 << (8 * bytes - 1) : 0;
    return (int64_t)((rf_cursor_unsigned(c, bytes) ^ sign) - sign);
}

double rf_cursor_float(rf_cursor *c, size_t bytes) {
    union {
        uint64_t bits;
        double value;
    } wide = {rf_cursor_unsigned(c, bytes)};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    return bytes == sizeof narrow ? narrow.value : wide.value;
}

bool rf_cursor_skip(rf_cursor *c, const char *prefix) {
    rf_cursor rest = *c;
    if (!rf_cursor_is(rf_cursor_take(&rest, strlen(prefix)), prefix))
        return false;
    *c = rest;
    return true;
}

bool rf_cursor_is(rf_cursor c, const char *text) {
    return rf_cursor_compare(c, rf_cursor_of(text)) == 0;
}

int rf_cursor_compare(rf_cursor a, rf_cursor b) {
    size_t shared = RF_MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

rf_excerpt rf_cursor_show(rf_cursor c) {
    rf_excerpt shown = {{0}};
    for (size_t i = 0; i < RF_MIN(c.size, sizeof shown.text - 1); i++)
        shown.text[i] = (char)(c.data[i] >= ' ' && c.data[i] <= '~' ? c.data[i] : '?');
    return shown;
}
