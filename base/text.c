#include "base/text.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

bool rf_text_is_utf8(const char *text) {
    return utf8proc_decompose((const utf8proc_uint8_t *)text, 0, NULL, 0, UTF8PROC_NULLTERM) >= 0;
}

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

rf_phrase rf_bytes(int64_t count) {
    rf_phrase phrase;
    if (count < (int64_t)RF_GIB)
        snprintf(phrase.text, sizeof phrase.text, "%.1f MiB", (double)count / (double)RF_MIB);
    else
        snprintf(phrase.text, sizeof phrase.text, "%.2f GiB", rf_gib((uint64_t)count));
    return phrase;
}

rf_phrase rf_duration(double seconds) {
    rf_phrase phrase;
    int whole = (int)RF_MIN(seconds, 1e9);
    if (whole < 60)
        snprintf(phrase.text, sizeof phrase.text, "%.1fs", seconds);
    else if (whole < 3600)
        snprintf(phrase.text, sizeof phrase.text, "%dm%02ds", whole / 60, whole % 60);
    else
        snprintf(phrase.text, sizeof phrase.text, "%dh%02dm", whole / 3600, whole / 60 % 60);
    return phrase;
}
