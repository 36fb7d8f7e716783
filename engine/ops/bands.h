/* An image as equal bands of whole lines, each of which can come and go by itself. */
#ifndef RF_ENGINE_OPS_BANDS_H
#define RF_ENGINE_OPS_BANDS_H

#include "engine/ops/tensor.h"

enum { RF_MAX_BANDS = 8 };

typedef struct {
    rf_tensor parts[RF_MAX_BANDS]; /* from the top; a row per pixel */
    uint32_t count;
    uint32_t width; /* pixels to a line */
} rf_bands;

/* x as one band. */
rf_bands rf_bands_of(rf_tensor x, uint32_t width);
/* Views of the upper and lower half of each band, which has an even number of lines. */
rf_bands rf_bands_split(const rf_bands *x);

/* Views of the lines that touch a band; absent at the image's edge. */
rf_tensor rf_bands_line_above(const rf_bands *x, uint32_t band);
rf_tensor rf_bands_line_below(const rf_bands *x, uint32_t band);

#endif
