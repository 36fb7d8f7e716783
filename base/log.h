/* One line per event on stderr. Any thread may log. */
#ifndef RF_BASE_LOG_H
#define RF_BASE_LOG_H

#include "base/error.h"

typedef enum { RF_LOG_INFO, RF_LOG_WARNING, RF_LOG_ERROR } rf_log_level;

/* Services call this once, before they start threads: their lines then begin with the time. */
void rf_log_show_time(void);
void rf_log(rf_log_level level, const char *format, ...) RF_PRINTF(2, 3);

#endif
