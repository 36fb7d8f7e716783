#include "cli/batch/forms.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void rf_batch_tell(const rf_batch_reader *reader, rf_log_level level, int line, const char *format,
                   ...) {
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    RF_TEXT_SET(message, message);
    reader->tell(reader->context, level, line, message);
}

bool rf_batch_pass_over(const rf_batch_reader *reader, int line, const rf_error *err) {
    if (err->kind != RF_INVALID)
        return false;
    reader->tell(reader->context, RF_LOG_ERROR, line, err->message);
    return true;
}

bool rf_batch_take_object(const rf_batch_reader *reader, int line, const cJSON *object,
                          rf_error *err) {
    char *json = cJSON_PrintUnformatted(object);
    bool ok = json ? reader->take(reader->context, line, json, strlen(json), err)
                   : rf_batch_fail_memory(err);
    free(json);
    return ok;
}

bool rf_batch_fail_memory(rf_error *err) {
    return rf_fail(err, RF_FATAL, "out of host memory for the batch");
}

int rf_batch_line_of(const char *from, const char *at) {
    int line = 1;
    for (; from < at; from++)
        line += *from == '\n';
    return line;
}
