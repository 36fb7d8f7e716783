#include "base/entropy.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool rf_entropy(uint64_t *bits, rf_error *err) {
    return getentropy(bits, sizeof *bits) == 0 ||
           rf_fail(err, RF_FATAL, "the kernel gives no random bytes: %s", strerror(errno));
}
