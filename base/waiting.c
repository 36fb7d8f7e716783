#include "base/waiting.h"

#include "base/clock.h"
#include "base/entropy.h"
#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FIRST_PAUSE_SECONDS 0.25
#define LONGEST_PAUSE_SECONDS 10.0
#define NAP_SECONDS 0.05

static bool nap(rf_transfer progress, uint64_t done, uint64_t total, rf_error *err) {
    if (!rf_transfer_report(progress, done, total, err))
        return false;
    nanosleep(&(struct timespec){.tv_nsec = (long)(NAP_SECONDS * 1e9)}, NULL);
    return true;
}

/* Jitter keeps a fleet from returning all at once. */
double rf_retry_pause_seconds(int failures, uint64_t jitter) {
    double longest = fmin(ldexp(FIRST_PAUSE_SECONDS, failures - 1), LONGEST_PAUSE_SECONDS);
    return longest * (0.5 + 0.5 * (double)jitter / (double)UINT64_MAX);
}

bool rf_wait_to_retry(int failures, rf_transfer progress, uint64_t done, uint64_t total,
                      rf_error *err) {
    uint64_t jitter;
    if (!rf_entropy(&jitter, err))
        return false;
    double end = rf_clock_seconds() + rf_retry_pause_seconds(failures, jitter);
    while (rf_clock_seconds() < end)
        if (!nap(progress, done, total, err))
            return false;
    return true;
}

/* Counts naps, not time, so that a waiter that was frozen blames nobody. */
typedef struct {
    struct timespec touched;
    double quiet_seconds;
} holder;

static bool check_holder(holder *h, int fd, const char *path, double stall_seconds, rf_error *err) {
    struct stat file;
    if (fstat(fd, &file) != 0)
        return rf_fail_errno(err, "examine", path);
    bool same =
        file.st_mtim.tv_sec == h->touched.tv_sec && file.st_mtim.tv_nsec == h->touched.tv_nsec;
    *h = (holder){file.st_mtim, same ? h->quiet_seconds + NAP_SECONDS : 0};
    if (stall_seconds == 0 || h->quiet_seconds < stall_seconds)
        return true;
    rf_fail(err, RF_TRANSIENT, "the process that holds %s has made no progress for %s", path,
            rf_duration(stall_seconds).text);
    return rf_blame(err, RF_CAUSE_STALL);
}

int rf_wait_for_live_lock(const char *path, double stall_seconds, rf_transfer progress,
                          uint64_t done, uint64_t total, rf_error *err) {
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    bool ok = fd >= 0 || rf_fail_errno(err, "open", path);
    holder h = {0};
    while (ok && flock(fd, LOCK_EX | LOCK_NB) != 0)
        ok = errno == EWOULDBLOCK
                 ? check_holder(&h, fd, path, stall_seconds, err) && nap(progress, done, total, err)
                 : rf_fail_errno(err, "lock", path);
    if (!ok && fd >= 0)
        close(fd);
    return ok ? fd : -1;
}

int rf_wait_for_lock(const char *path, rf_transfer progress, uint64_t done, uint64_t total,
                     rf_error *err) {
    return rf_wait_for_live_lock(path, 0, progress, done, total, err);
}
