#include "scheduler/bell.h"

#include <stdint.h>
#include <time.h>

enum { NS_PER_MS = 1000000, NS_PER_SECOND = 1000000000 };

void rf_bell_ring(rf_bell *bell) {
    pthread_mutex_lock(&bell->lock);
    bell->rung = true;
    pthread_cond_signal(&bell->ringing);
    pthread_mutex_unlock(&bell->lock);
}

bool rf_bell_wait(rf_bell *bell, int timeout_ms) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t ns = now.tv_nsec + (int64_t)timeout_ms * NS_PER_MS;
    struct timespec deadline = {now.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
    pthread_mutex_lock(&bell->lock);
    for (int late = 0; !bell->rung && !late;)
        late = pthread_cond_clockwait(&bell->ringing, &bell->lock, CLOCK_MONOTONIC, &deadline);
    bool rung = bell->rung;
    bell->rung = false;
    pthread_mutex_unlock(&bell->lock);
    return rung;
}
