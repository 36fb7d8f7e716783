#include "base/text.h"

#include <stdbool.h>
#include <string.h>
#include <utf8proc.h>

void rf_text_clip(char *buffer, size_t size, const char *bytes, size_t length) {
    size_t at = 0;
    while (at < length) {
        utf8proc_int32_t c;
        utf8proc_ssize_t width = utf8proc_iterate((const utf8proc_uint8_t *)bytes + at,
                                                  (utf8proc_ssize_t)(length - at), &c);
        bool valid = width > 0 && c != 0;
        size_t step = valid ? (size_t)width : 1;
        if (at + step >= size)
            break;
        memmove(buffer + at, valid ? bytes + at : "?", step);
        at += step;
    }
    buffer[at] = '\0';
}

void rf_text_copy(char *buffer, size_t size, const char *text) {
    rf_text_clip(buffer, size, text, strlen(text));
}
