#include "worker/flatness.h"

#include <stdlib.h>

/* Rounding alone moves a constant colour this far. */
enum { UNSEEN_LEVELS = 1, RGB = 3, RGB0 = 4 };

static bool has_detail(const uint8_t *frame, size_t pixels) {
    for (size_t pixel = 1; pixel < pixels; pixel++)
        for (size_t i = 0; i < RGB; i++)
            if (abs(frame[pixel * RGB0 + i] - frame[i]) > UNSEEN_LEVELS)
                return true;
    return false;
}

static bool examine(void *context, const uint8_t *frame, rf_error *err) {
    rf_flatness *check = context;
    check->has_detail = check->has_detail || has_detail(frame, check->pixels);
    if (--check->frames_left > 0 || check->has_detail)
        return check->next.write(check->next.context, frame, err);
    rf_fail(err, RF_INVALID,
            "the video is one flat colour, #%02x%02x%02x: the weights are damaged, or the guidance "
            "is too strong",
            frame[0], frame[1], frame[2]);
    return rf_blame(err, RF_CAUSE_FLAT_VIDEO);
}

rf_frame_sink rf_flatness_sink(rf_flatness *check) {
    return (rf_frame_sink){examine, check};
}
