/* Refuses a video in which nothing is to be seen, as dead weights or a sick device leave it. */
#ifndef RF_WORKER_FLATNESS_H
#define RF_WORKER_FLATNESS_H

#include "engine/family.h"

/* Starts zeroed, but for the first three. */
typedef struct {
    rf_frame_sink next;
    size_t pixels; /* of a frame */
    int frames_left;
    bool has_detail;
} rf_flatness;

/* Passes frames on, but fails at the last one if each was of a single colour. Borrows `check`. */
rf_frame_sink rf_flatness_sink(rf_flatness *check);

#endif
