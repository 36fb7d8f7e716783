/* Convolutions and pools. A 3 x 3 or 1 x 1 convolution is one product of an image, and with stride
 * 2 nearly so. Any other first unfolds each window into a row of its own, but for a depthwise one,
 * which is a resampling. */
#include "base/numbers.h"
#include "engine/onnx/operators/products.h"
#include "engine/onnx/operators/table.h"
#include "engine/onnx/operators/window.h"

static const double max_unfolded_values = 0x1p27; /* more are taken in bands */

static bool is_plain(const rf_onnx_window *w, int64_t size, int64_t stride, int64_t padding) {
    for (int n = 0; n < 2; n++)
        if (w[n].size != size || w[n].stride != stride || w[n].dilation != 1 ||
            w[n].before != padding || w[n].outputs != w[n].inputs * stride)
            return false;
    return true;
}

/* With few channels, unfolded rows are shorter than nine panels that are mostly padding. */
static bool needs_unfolding(const rf_onnx_window *w, int64_t channels) {
    return !is_plain(w, 1, 1, 0) && (w->is_transposed || channels <= 8 || !is_plain(w, 3, 1, 1));
}

static rf_onnx_view unfold(rf_onnx_builder *b, rf_onnx_tensor x, const rf_onnx_window *w,
                           int64_t first, int64_t lines) {
    rf_onnx_taps taps[4] = {[2] = rf_onnx_window_taps(b, &w[0], first, lines),
                            rf_onnx_window_taps(b, &w[1], 0, w[1].outputs)};
    for (int axis = 2; axis < 4; axis++)
        taps[axis] = (rf_onnx_taps){taps[axis].taps, taps[axis].count * taps[axis].width, 1};
    int64_t channels = x.shape.dims[1], pitch = (int64_t)rf_round_up((uint64_t)channels, 4);
    rf_onnx_view image = rf_onnx_new_image(b, w[0].size * w[1].size * pitch, lines, w[1].outputs);
    rf_onnx_view windows = {image.storage,
                            {5, {channels, lines, w[0].size, w[1].outputs, w[1].size}},
                            image.offset,
                            {1, image.strides[2], w[1].size * pitch, image.strides[3], pitch}};
    rf_onnx_store(b, rf_onnx_resample(b, x, taps, RF_ONNX_TAP_SUM, 0), windows);
    return image;
}

/* From [outputs, channels, height, width] to the order of unfolded rows. */
static rf_onnx_tensor unfold_weights(rf_onnx_builder *b, rf_onnx_tensor weights) {
    weights = rf_onnx_pad_to(b, rf_onnx_transpose(b, weights, (const int[]){0, 2, 3, 1}), 3, 4);
    return rf_onnx_tensor_of(rf_onnx_as_array(b, weights), weights.type);
}

static bool halves(const rf_onnx_window *w) {
    for (int n = 0; n < 2; n++)
        if (w[n].size != 3 || w[n].stride != 2 || w[n].dilation != 1 || w[n].before != 1 ||
            w[n].outputs != (w[n].inputs + 1) / 2 || w[n].is_transposed)
            return false;
    return true;
}

/* A 3 x 3 with stride 2 is a pixel unshuffle and a 2 x 2, which moves less than half as much. */
static rf_onnx_tensor convolve_halving(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_tensor weights,
                                       const rf_onnx_window *w, rf_onnx_shape shape) {
    rf_onnx_window corners[2];
    for (int n = 0; n < 2; n++)
        corners[n] = (rf_onnx_window){w[n].inputs, w[n].outputs, 2, 2, .dilation = 1};
    rf_onnx_taps taps[4] = {[2] = rf_onnx_new_taps(b, 4, 1)};
    for (int i = 1; i < 4; i++)
        taps[2].taps[i].index = (float)(i - 1);
    taps[3] = taps[2];
    weights = rf_onnx_reshape(b, rf_onnx_resample(b, weights, taps, RF_ONNX_TAP_SUM, 0),
                              (rf_onnx_shape){6, {shape.dims[1], x.shape.dims[1], 2, 2, 2, 2}});
    weights =
        rf_onnx_pad_to(b, rf_onnx_transpose(b, weights, (const int[]){0, 3, 5, 1, 2, 4}), 3, 4);
    return rf_onnx_product(b, unfold(b, x, corners, 0, w[0].outputs), weights, 4, shape);
}

/* Of one picture and one group. */
static rf_onnx_tensor convolve(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_tensor weights,
                               const rf_onnx_window *w) {
    rf_onnx_shape shape = {4, {1, weights.shape.dims[0], w[0].outputs, w[1].outputs}};
    if (!needs_unfolding(w, x.shape.dims[1]))
        return rf_onnx_product(b, rf_onnx_as_operand(b, x, true), weights, w[0].size * w[1].size,
                               shape);
    /* Each value is read for many windows, so it pays to have its channels side by side. */
    x = x.shape.dims[1] >= RF_ONNX_FEATURE_CHANNELS && x.pending
            ? rf_onnx_tensor_of(rf_onnx_as_operand(b, x, true), x.type)
            : rf_onnx_settle(b, x);
    if (halves(w) && shape.dims[1] >= RF_ONNX_FEATURE_CHANNELS)
        return convolve_halving(b, x, weights, w, shape);
    weights = unfold_weights(b, weights);
    double per_line = (double)rf_onnx_span(&weights.shape, 1, 4) * (double)w[1].outputs;
    int64_t band = RF_MAX((int64_t)(max_unfolded_values / per_line), 1);
    if (band >= w[0].outputs)
        return rf_onnx_product(b, unfold(b, x, w, 0, w[0].outputs), weights, 1, shape);
    rf_onnx_view y = rf_onnx_new_array(b, shape, RF_ONNX_RUN);
    for (int64_t first = 0; first < w[0].outputs; first += band) {
        rf_onnx_view part = rf_onnx_view_slice(y, 2, first, RF_MIN(band, w[0].outputs - first));
        rf_onnx_store(
            b,
            rf_onnx_product(b, unfold(b, x, w, first, part.shape.dims[2]), weights, 1, part.shape),
            part);
    }
    return rf_onnx_tensor_of(y, x.type);
}

/* A transposed 4 x 4 with stride 2 is a 3 x 3 for each of 2 x 2 corners, and a pixel shuffle. */
static rf_onnx_tensor convolve_doubling(rf_onnx_builder *b, rf_onnx_tensor x,
                                        rf_onnx_tensor weights) {
    int64_t outputs = weights.shape.dims[0], inputs = x.shape.dims[1], height = x.shape.dims[2],
            width = x.shape.dims[3];
    rf_onnx_taps taps[4] = {[2] = rf_onnx_new_taps(b, 6, 1)};
    for (int i = 0; i < 6; i++) {
        int from = i / 3 + 3 - 2 * (i % 3);
        taps[2].taps[i].index = from < 4 ? (float)from : -1;
    }
    taps[3] = taps[2];
    weights = rf_onnx_reshape(b, rf_onnx_resample(b, weights, taps, RF_ONNX_TAP_SUM, 0),
                              (rf_onnx_shape){6, {outputs, inputs, 2, 3, 2, 3}});
    weights = rf_onnx_reshape(b, rf_onnx_transpose(b, weights, (const int[]){2, 4, 0, 1, 3, 5}),
                              (rf_onnx_shape){2, {4 * outputs, 9 * inputs}});
    rf_onnx_tensor y = rf_onnx_product(b, rf_onnx_as_operand(b, x, true), weights, 9,
                                       (rf_onnx_shape){4, {1, 4 * outputs, height, width}});
    y = rf_onnx_transpose(b,
                          rf_onnx_reshape(b, y, (rf_onnx_shape){5, {2, 2, outputs, height, width}}),
                          (const int[]){2, 3, 0, 4, 1});
    return rf_onnx_reshape(b, y, (rf_onnx_shape){4, {1, outputs, 2 * height, 2 * width}});
}

/* `weights` is [groups, outputs of each, 1, height, width]. */
static rf_onnx_tensor convolve_depthwise(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_view weights,
                                         const rf_onnx_window *w) {
    const int64_t *dims = x.shape.dims, each = weights.shape.dims[1];
    rf_onnx_shape shape = {4, {dims[0], dims[1] * each, w[0].outputs, w[1].outputs}};
    if (dims[0] == 1 && dims[1] >= RF_ONNX_FEATURE_CHANNELS && x.pending)
        x = rf_onnx_tensor_of(rf_onnx_as_operand(b, x, true), x.type);
    x = rf_onnx_unsqueeze(b, rf_onnx_settle(b, x), 1U << 2);
    x = rf_onnx_tensor_of(rf_onnx_view_repeat(x.view, 2, each), x.type);
    rf_onnx_taps taps[5] = {[3] = rf_onnx_window_taps(b, &w[0], 0, w[0].outputs),
                            rf_onnx_window_taps(b, &w[1], 0, w[1].outputs)};
    rf_onnx_step step = *rf_onnx_resample(b, x, taps, RF_ONNX_FILTERED, 0).pending;
    rf_onnx_view channels_last = rf_onnx_view_transpose(weights, (const int[]){2, 3, 4, 0, 1});
    weights = rf_onnx_view_transpose(rf_onnx_as_array(b, rf_onnx_tensor_of(channels_last, x.type)),
                                     (const int[]){3, 4, 0, 1, 2});
    step.arguments[step.argument_count++] =
        (rf_onnx_view){weights.storage,
                       step.result.shape,
                       weights.offset,
                       {0, weights.strides[0], weights.strides[1]}};
    step.resample.filter_strides[0] = weights.strides[3];
    step.resample.filter_strides[1] = weights.strides[4];
    return rf_onnx_reshape(b, rf_onnx_defer(b, &step, x.type), shape);
}

/* `weights` is [groups, outputs of each, inputs of each, height, width]. */
static rf_onnx_tensor convolve_groups(rf_onnx_builder *b, rf_onnx_tensor x, rf_onnx_view weights,
                                      const rf_onnx_window *w) {
    int64_t pictures = x.shape.dims[0], groups = weights.shape.dims[0];
    int64_t outputs = weights.shape.dims[1], inputs = weights.shape.dims[2];
    if (inputs == 1 && groups > 1)
        return convolve_depthwise(b, x, weights, w);
    rf_onnx_charge(b, 2 * (double)pictures * (double)rf_onnx_count(&weights.shape) *
                          (double)(w->is_transposed ? w[0].inputs * w[1].inputs
                                                    : w[0].outputs * w[1].outputs));
    if (pictures * groups == 1) {
        rf_onnx_tensor all = rf_onnx_squeeze(b, rf_onnx_tensor_of(weights, x.type), 1);
        return w->is_transposed && is_plain(w, 4, 2, 1) ? convolve_doubling(b, x, all)
                                                        : convolve(b, x, all, w);
    }
    x = rf_onnx_settle(b, x);
    rf_onnx_view y = rf_onnx_new_array(
        b, (rf_onnx_shape){4, {pictures, groups * outputs, w[0].outputs, w[1].outputs}},
        RF_ONNX_RUN);
    for (int64_t i = 0; i < pictures * groups; i++) {
        int64_t n = i / groups, g = i % groups;
        rf_onnx_view part =
            rf_onnx_view_slice(rf_onnx_view_slice(x.view, 0, n, 1), 1, g * inputs, inputs);
        rf_onnx_tensor own =
            rf_onnx_squeeze(b, rf_onnx_tensor_of(rf_onnx_view_slice(weights, 0, g, 1), x.type), 1);
        rf_onnx_store(b, convolve(b, rf_onnx_tensor_of(part, x.type), own, w),
                      rf_onnx_view_slice(rf_onnx_view_slice(y, 0, n, 1), 1, g * outputs, outputs));
    }
    return rf_onnx_tensor_of(y, x.type);
}

/* The row's variant says whether it is transposed. One along a line is one along an image's. */
rf_onnx_tensor rf_onnx_lower_convolution(rf_onnx_builder *b) {
    bool is_transposed = b->node->row->variant;
    rf_onnx_tensor x = rf_onnx_ranked_input(b, 0, 3, 4);
    rf_onnx_tensor weights = rf_onnx_ranked_input(b, 1, x.shape.rank, x.shape.rank);
    RF_ONNX_REQUIRE(b, rf_onnx_count(&x.shape) && rf_onnx_count(&weights.shape),
                    "a tensor is empty");
    bool is_line = x.shape.rank == 3;
    rf_onnx_window w[2] = {{1, 1, 1, 1, 1, .is_transposed = is_transposed}};
    rf_onnx_read_windows(b, &x.shape, weights.shape.dims + 2, is_transposed, w + is_line);

    int64_t groups = rf_onnx_int(b, "group", 1);
    RF_ONNX_REQUIRE(b, groups > 0, "it has no groups");
    rf_onnx_shape by_group = {
        5, {groups, weights.shape.dims[0] / groups, weights.shape.dims[1], w[0].size, w[1].size}};
    rf_onnx_view filters = rf_onnx_view_of(b, rf_onnx_reshape(b, weights, by_group));
    if (is_transposed)
        filters = rf_onnx_view_transpose(filters, (const int[]){0, 2, 1, 3, 4});
    int64_t channels = groups * filters.shape.dims[2];
    RF_ONNX_REQUIRE(b, channels == x.shape.dims[1], "its weights take %lld channels, not %lld",
                    (long long)channels, (long long)x.shape.dims[1]);

    rf_onnx_tensor y =
        convolve_groups(b, rf_onnx_unsqueeze(b, x, (unsigned)is_line << 2), filters, w);
    if (rf_onnx_has_input(b, 2))
        y = rf_onnx_combine(b, y, RF_ONNX_ADD, rf_onnx_along(b, rf_onnx_input(b, 2), 1, &y.shape));
    return rf_onnx_squeeze(b, y, (unsigned)is_line << 2);
}

/* A last window that ceil_mode adds may reach past the padding. PyTorch does not count that part.
 * ONNX does, in a dilated window, which PyTorch has not. */
static void weigh_evenly(rf_onnx_taps t, const rf_onnx_window *w, bool counts_padding) {
    for (int64_t output = 0; output < t.count; output++) {
        rf_onnx_tap *taps = t.taps + output * t.width;
        int64_t counted = 0;
        for (int64_t i = 0; i < t.width; i++)
            counted += counts_padding ? w->dilation > 1 || output * w->stride + i <
                                                               w->before + w->inputs + w->after
                                      : taps[i].index >= 0;
        for (int64_t i = 0; i < t.width; i++)
            taps[i].weight = 1 / (float)RF_MAX(counted, 1);
    }
}

rf_onnx_tensor rf_onnx_lower_pool(rf_onnx_builder *b) {
    rf_onnx_tensor x = rf_onnx_ranked_input(b, 0, 3, 5);
    rf_onnx_list sizes = rf_onnx_list_of(b, "kernel_shape", -1);
    RF_ONNX_REQUIRE(b, sizes.count == x.shape.rank - 2, "its kernel_shape doesn't suit its input");
    rf_onnx_window w[3];
    rf_onnx_read_windows(b, &x.shape, sizes.ints, false, w);
    rf_onnx_taps taps[5] = {0};
    for (int n = 0; n < sizes.count; n++) {
        taps[2 + n] = rf_onnx_window_taps(b, &w[n], 0, w[n].outputs);
        weigh_evenly(taps[2 + n], &w[n], rf_onnx_int(b, "count_include_pad", 0));
    }
    return rf_onnx_resample(b, x, taps, (rf_onnx_resampling)b->node->row->variant, 0);
}
