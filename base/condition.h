/* A wait on a condition variable that ends in time. */
#ifndef RF_BASE_CONDITION_H
#define RF_BASE_CONDITION_H

#include <pthread.h>

/* As pthread_cond_wait, but for no longer than this by the steady clock. */
void rf_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int milliseconds);

#endif
