#include "engine/ops/bands.h"

#include <assert.h>

rf_bands rf_bands_of(rf_tensor x, uint32_t width) {
    return (rf_bands){{x}, 1, width};
}

rf_bands rf_bands_split(const rf_bands *x) {
    rf_bands y = {.count = 2 * x->count, .width = x->width};
    uint32_t rows = x->parts[0].rows / 2;
    assert(y.count <= RF_MAX_BANDS && rows % x->width == 0);
    for (uint32_t i = 0; i < y.count; i++)
        y.parts[i] = rf_tensor_rows(x->parts[i / 2], i % 2 * rows, rows);
    return y;
}

rf_tensor rf_bands_line_above(const rf_bands *x, uint32_t band) {
    if (band == 0)
        return (rf_tensor){0};
    rf_tensor above = x->parts[band - 1];
    return rf_tensor_rows(above, above.rows - x->width, x->width);
}

rf_tensor rf_bands_line_below(const rf_bands *x, uint32_t band) {
    if (band + 1 == x->count)
        return (rf_tensor){0};
    return rf_tensor_rows(x->parts[band + 1], 0, x->width);
}
