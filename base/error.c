#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Messages travel in JSON, so one that was cut short must not end inside a UTF-8 sequence. */
static void drop_cut_character(rf_error *err) {
    size_t end = strlen(err->message);
    if (end + 1 < sizeof err->message)
        return;
    while (end > 0 && (err->message[end - 1] & 0xC0) == 0x80)
        end--;
    if (end > 0 && (err->message[end - 1] & 0x80))
        end--;
    err->message[end] = '\0';
}

void rf_error_set(rf_error *err, rf_error_kind kind, const char *format, ...) {
    rf_error fresh = {.kind = kind}; /* an argument may point into err */
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    va_end(args);
    drop_cut_character(&fresh);
    *err = fresh;
}

void rf_error_prefix(rf_error *err, const char *format, ...) {
    char context[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    rf_error_set(err, err->kind, "%s: %s", context, err->message);
}
