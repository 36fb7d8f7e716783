#include "base/waiting.h"

#include "base/clock.h"
#include "base/entropy.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define FIRST_PAUSE_SECONDS 0.25
#define LONGEST_PAUSE_SECONDS 10.0

static bool nap(rf_transfer progress, uint64_t done, uint64_t total, rf_error *err) {
    if (!rf_transfer_report(progress, done, total, err))
        return false;
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    return true;
}

/* Jitter keeps a fleet from returning all at once. */
bool rf_wait_to_retry(int failures, rf_transfer progress, uint64_t done, uint64_t total,
                      rf_error *err) {
    uint64_t jitter;
    if (!rf_entropy(&jitter, err))
        return false;
    double pause = fmin(ldexp(FIRST_PAUSE_SECONDS, failures - 1), LONGEST_PAUSE_SECONDS);
    double end = rf_clock_seconds() + pause * (0.5 + 0.5 * (double)jitter / (double)UINT64_MAX);
    while (rf_clock_seconds() < end)
        if (!nap(progress, done, total, err))
            return false;
    return true;
}

int rf_wait_for_lock(const char *path, rf_transfer progress, uint64_t done, uint64_t total,
                     rf_error *err) {
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    bool ok = fd >= 0 || rf_fail_errno(err, "open", path);
    while (ok && flock(fd, LOCK_EX | LOCK_NB) != 0)
        ok = errno == EWOULDBLOCK ? nap(progress, done, total, err)
                                  : rf_fail_errno(err, "lock", path);
    if (!ok && fd >= 0)
        close(fd);
    return ok ? fd : -1;
}
