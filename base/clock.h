/* The two clocks. */
#ifndef RF_BASE_CLOCK_H
#define RF_BASE_CLOCK_H

#include <stdint.h>

/* Never steps back; for durations. */
double rf_clock_seconds(void);
/* Since 1970; for records that other processes read. */
int64_t rf_clock_unix_ms(void);

#endif
