/* Unpredictable numbers from the kernel, for seeds, names and nonces. */
#ifndef RF_BASE_ENTROPY_H
#define RF_BASE_ENTROPY_H

#include "base/error.h"

#include <stdint.h>

bool rf_entropy(uint64_t *bits, rf_error *err);

#endif
