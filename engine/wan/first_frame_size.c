/* The size of a video that starts from an image, by official Wan's two rules. */
#include "engine/wan/dit.h"
#include "engine/wan/wan.h"

#include <math.h>

typedef struct {
    double width, height;
} extent;

static double floor_to(double side, int multiple) {
    return fmax(floor(side / multiple), 1) * multiple;
}

static double distortion(extent a, extent b) {
    double ratio = (a.width * b.height) / (a.height * b.width);
    return fmax(ratio, 1 / ratio);
}

/* One side is floored and the other fills the area, whichever way keeps the aspect better. */
static extent fill_area(extent image, extent ideal, int area, int multiple) {
    double width = floor_to(ideal.width, multiple), height = floor_to(ideal.height, multiple);
    extent by_width = {width, floor_to(area / width, multiple)};
    extent by_height = {floor_to(area / height, multiple), height};
    return distortion(by_width, image) < distortion(by_height, image) ? by_width : by_height;
}

bool rf_wan_fit_size(const cJSON *dimensions, int area, int *width, int *height, rf_error *err) {
    rf_wan_dims dims;
    if (!rf_wan_dims_read(dimensions, &dims, err))
        return false;
    if (area < 1 || *width < 1 || *height < 1)
        return rf_fail(err, RF_INVALID, "an image of %dx%d cannot be fitted to %d pixels", *width,
                       *height, area);
    int multiple = rf_vae_side_stride(&dims.vae) * RF_DIT_PATCH;
    extent image = {*width, *height};
    extent ideal = {sqrt(area * image.width / image.height),
                    sqrt(area * image.height / image.width)};
    extent fitted = dims.dit.condition_channels ? (extent){floor_to(ideal.width, multiple),
                                                           floor_to(ideal.height, multiple)}
                                                : fill_area(image, ideal, area, multiple);
    *width = (int)fitted.width;
    *height = (int)fitted.height;
    return true;
}
