#include "base/condition.h"

#include <stdint.h>
#include <time.h>

enum { MILLISECOND_NS = 1000000, SECOND_NS = 1000000000 };

void rf_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int milliseconds) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t ns = now.tv_nsec + (int64_t)milliseconds * MILLISECOND_NS;
    struct timespec deadline = {now.tv_sec + ns / SECOND_NS, ns % SECOND_NS};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline);
}
