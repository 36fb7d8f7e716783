#include "base/log.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static bool show_time;

void rf_log_show_time(void) {
    show_time = true;
}

void rf_log(rf_log_level level, const char *format, ...) {
    static const char *const labels[] = {
        [RF_LOG_INFO] = "", [RF_LOG_WARNING] = "warning: ", [RF_LOG_ERROR] = "error: "};

    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    /* Messages quote users' input, which must not forge a line or steer the terminal. */
    rf_text_defuse(message);

    char stamp[32] = "";
    if (show_time) {
        time_t now = time(NULL);
        struct tm utc;
        strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ ", gmtime_r(&now, &utc));
    }
    fprintf(stderr, "%s%s%s\n", stamp, labels[level], message);
}
