/* One line per event on stderr. Any thread may log. */
#ifndef RF_BASE_LOG_H
#define RF_BASE_LOG_H

#include "base/error.h"

typedef enum { RF_LOG_INFO, RF_LOG_WARNING, RF_LOG_ERROR } rf_log_level;

/* Services call these once, before they start threads: their lines then begin with the time, or are
 * JSON objects. */
void rf_log_show_time(void);
void rf_log_use_json(void);
void rf_log(rf_log_level level, const char *format, ...) RF_PRINTF(2, 3);

/* What JSON lines are about, in fields of their own. A zeroed member is left out. */
typedef struct {
    char job[160];
    const char *stage; /* static */
    int attempt;
} rf_log_subject;

/* Of the calling thread's lines from now on. A zeroed one ends that. */
void rf_log_set_subject(rf_log_subject subject);

#endif
