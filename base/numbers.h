/* Small integer arithmetic. */
#ifndef RF_BASE_NUMBERS_H
#define RF_BASE_NUMBERS_H

#include <stdint.h>

#define RF_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RF_MAX(a, b) ((a) > (b) ? (a) : (b))

#define RF_MIB ((uint64_t)1 << 20)
#define RF_GIB ((uint64_t)1 << 30)

static inline uint64_t rf_ceil_div(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit;
}

static inline uint64_t rf_round_up(uint64_t value, uint64_t unit) {
    return rf_ceil_div(value, unit) * unit;
}

static inline double rf_gib(uint64_t bytes) {
    return (double)bytes / (double)RF_GIB;
}

#endif
