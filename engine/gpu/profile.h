/* Device time by kind of work, from the device's own timestamps. */
#ifndef RF_ENGINE_GPU_PROFILE_H
#define RF_ENGINE_GPU_PROFILE_H

#include <stddef.h>

typedef struct {
    const char *label; /* static */
    double seconds, flop;
} rf_profile_entry;

/* Starts zeroed. */
typedef struct {
    rf_profile_entry entries[32];
    size_t count;
} rf_profile;

/* Adds to the entry with the same label. Once the table is full, its last entry takes the rest. */
void rf_profile_add(rf_profile *profile, rf_profile_entry work);

#endif
