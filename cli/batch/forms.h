/* What the parts of the reader share. All text is UTF-8 with a NUL, and its lines end with "\n". */
#ifndef RF_CLI_BATCH_FORMS_H
#define RF_CLI_BATCH_FORMS_H

#include "cli/batch/reader.h"

#include <cjson/cJSON.h>

/* Makes such text of a file's bytes. The caller frees it. */
char *rf_batch_decode(const rf_batch_reader *reader, const char *bytes, size_t size, rf_error *err);

/* Objects one after another, or an array of objects and prompts. */
bool rf_batch_read_json(const rf_batch_reader *reader, const char *text, rf_error *err);
/* A prompt on each line. */
bool rf_batch_read_list(const rf_batch_reader *reader, const char *text, rf_error *err);
/* Fails if the lines look like the rows of a table that lacks its header. */
bool rf_batch_check_list(const char *text, bool is_sheet, rf_error *err);

void rf_batch_tell(const rf_batch_reader *reader, rf_log_level level, int line, const char *format,
                   ...) RF_PRINTF(4, 5);
/* After a line has failed: tells of it if it is at fault, and returns whether to go on. */
bool rf_batch_pass_over(const rf_batch_reader *reader, int line, const rf_error *err);
bool rf_batch_take_object(const rf_batch_reader *reader, int line, const cJSON *object,
                          rf_error *err);
/* Returns false. */
bool rf_batch_fail_memory(rf_error *err);
/* The number of the line that `at` lies in, if `from` lies in line 1. */
int rf_batch_line_of(const char *from, const char *at);

#endif
