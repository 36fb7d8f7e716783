/* Whether all that this process needs for its work is there. Any thread may call. */
#ifndef RF_IO_READINESS_H
#define RF_IO_READINESS_H

#include "base/error.h"

typedef enum { RF_NEED_KAFKA, RF_NEED_REDIS, RF_NEED_STORE, RF_NEED_DEVICE, RF_NEEDS } rf_need;

/* `problem` is NULL if all is well. A need that nobody speaks of does not count. Unless it is said
 * again within so many seconds, that is a problem too. */
void rf_readiness_say(rf_need need, const char *problem, double seconds);
/* Names the first that has not been met for so long. Brings their metric up to date. */
bool rf_readiness_check(double grace_seconds, rf_error *err);

#endif
