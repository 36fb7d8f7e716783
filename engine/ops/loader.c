#include "engine/ops/loader.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool find_without_data(void *context, const char *name, uint64_t rows, uint64_t count,
                              rf_weight *weight, rf_error *err) {
    (void)name, (void)rows, (void)count, (void)err;
    weight->dtype = *(const rf_dtype *)context;
    return true;
}

rf_source rf_source_without_data(const rf_dtype *dtype) {
    return (rf_source){find_without_data, (void *)dtype};
}

rf_loader rf_loader_within(const rf_loader *l, const char *format, ...) {
    rf_loader inner = *l;
    size_t length = strlen(inner.prefix);
    va_list args;
    va_start(args, format);
    vsnprintf(inner.prefix + length, sizeof inner.prefix - length, format, args);
    va_end(args);
    return inner;
}

/* After a failure the graph ignores what is recorded, so a weight without data does no harm. */
static rf_weight find(const rf_loader *l, const char *name, const char *suffix, uint64_t rows,
                      uint64_t count) {
    char full_name[256];
    snprintf(full_name, sizeof full_name, "%s%s%s", l->prefix, name, suffix);
    rf_weight weight = {0};
    rf_error err;
    if (l->source.find(l->source.context, full_name, rows, count, &weight, &err))
        return weight;
    rf_graph_fail(l->g, &err);
    return (rf_weight){0};
}

static const void *values_from(rf_weight weight, uint64_t index) {
    return weight.data ? (const char *)weight.data + index * rf_dtype_size(weight.dtype) : NULL;
}

static rf_tensor upload_vector(const rf_loader *l, rf_weight weight, uint32_t first,
                               uint32_t count) {
    rf_tensor vector = rf_tensor_upload(l->g, values_from(weight, first), weight.dtype, 1, count);
    if (l->settle)
        rf_graph_settle(l->g, vector.at);
    return vector;
}

rf_tensor rf_load_vector(const rf_loader *l, const char *name, uint32_t count) {
    return upload_vector(l, find(l, name, "", 0, count), 0, count);
}

rf_tensor rf_load_rows(const rf_loader *l, const char *name, uint32_t rows, uint32_t cols,
                       const uint32_t *picks, uint32_t pick_count) {
    rf_weight table = find(l, name, "", rows, (uint64_t)rows * cols);
    size_t row_bytes = cols * rf_dtype_size(table.dtype);
    char *picked = rf_graph_host_memory(l->g, pick_count * row_bytes);
    for (size_t i = 0; picked && table.data && i < pick_count; i++)
        memcpy(picked + i * row_bytes, values_from(table, (uint64_t)picks[i] * cols), row_bytes);
    return rf_tensor_upload(l->g, picked, table.dtype, pick_count, cols);
}

static void load_stacked_weights(const rf_loader *l, const char *name, rf_layer_shape shape,
                                 rf_layer *layers, uint32_t count) {
    uint64_t each = (uint64_t)shape.outputs * shape.inputs * shape.frames * shape.taps;
    rf_weight weight = find(l, name, ".weight", (uint64_t)shape.outputs * count, each * count);
    for (uint32_t i = 0; i < count; i++) {
        layers[i] = rf_layer_pack(l->g, values_from(weight, i * each), weight.dtype, shape);
        if (l->settle)
            rf_graph_settle(l->g, layers[i].weights.at);
    }
}

rf_layer rf_load_weights(const rf_loader *l, const char *name, rf_layer_shape shape) {
    rf_layer layer;
    load_stacked_weights(l, name, shape, &layer, 1);
    return layer;
}

void rf_load_layers(const rf_loader *l, const char *name, rf_layer_shape shape, rf_layer *layers,
                    uint32_t count) {
    load_stacked_weights(l, name, shape, layers, count);
    rf_weight bias = find(l, name, ".bias", 0, (uint64_t)shape.outputs * count);
    for (uint32_t i = 0; i < count; i++)
        layers[i].bias = upload_vector(l, bias, i * shape.outputs, shape.outputs);
}

rf_layer rf_load_layer(const rf_loader *l, const char *name, rf_layer_shape shape) {
    rf_layer layer;
    rf_load_layers(l, name, shape, &layer, 1);
    return layer;
}

rf_layer rf_load_linear(const rf_loader *l, const char *name, uint32_t outputs, uint32_t inputs) {
    return rf_load_layer(l, name, (rf_layer_shape){outputs, inputs, .frames = 1, .taps = 1});
}
