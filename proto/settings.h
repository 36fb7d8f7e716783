/* All that decides a video's pixels, besides the model. */
#ifndef RF_PROTO_SETTINGS_H
#define RF_PROTO_SETTINGS_H

#include "proto/record.h"

#include <stdint.h>

typedef enum { RF_SAMPLING_UNIPC, RF_SAMPLING_EULER } rf_sampling;
typedef enum { RF_PRECISION_REFERENCE } rf_precision;

/* Owns its strings. */
typedef struct {
    char *prompt, *negative_prompt;
    rf_size size;
    int frames;
    double fps;
    int steps;
    double cfg, shift;
    rf_sampling sampler;
    uint64_t seed;
    rf_precision precision;
} rf_settings;

extern const rf_field rf_settings_fields[];
extern const char *const rf_sampling_names[];

bool rf_settings_equal(const rf_settings *a, const rf_settings *b);
void rf_settings_free(rf_settings *settings);

/* Initializes the engine's rf_video_spec, which this layer may not name. Borrows the strings. */
#define RF_VIDEO_SPEC_OF(s)                                                                        \
    {                                                                                              \
        .prompt = (s)->prompt, .negative_prompt = (s)->negative_prompt, .width = (s)->size.width,  \
        .height = (s)->size.height, .frames = (s)->frames, .steps = (s)->steps, .cfg = (s)->cfg,   \
        .shift = (s)->shift, .sampler = rf_sampling_names[(s)->sampler], .seed = (s)->seed         \
    }

#endif
