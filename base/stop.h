/* An orderly stop on SIGINT and SIGTERM. Any thread may ask or wait. */
#ifndef RF_BASE_STOP_H
#define RF_BASE_STOP_H

#include "base/transfer.h"

/* From now on the first signal asks for a stop, and the same one again ends the process. */
void rf_stop_on_signals(void);
/* Undoes that: they end the process again. */
void rf_stop_at_once_on_signals(void);
void rf_stop_request(void);
bool rf_stop_requested(void);
/* Sleeps, unless a stop is asked for before or meanwhile: then it returns false. */
bool rf_stop_sleep(int milliseconds);
/* For a transfer that nothing but a stop ends. */
rf_transfer rf_until_stop(void);

#endif
