#include "engine/latent.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/numbers.h"
#include "engine/weights/weights.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as they lie on disk");

/* The header is padded with spaces to a size that fits any shape and aligns the values. */
typedef struct {
    uint64_t header_size;
    char header[248];
    float values[];
} latent_file;

size_t rf_latent_count(const rf_latent *latent) {
    size_t count = 1;
    for (size_t i = 0; i < RF_COUNT(latent->shape); i++)
        count *= (size_t)latent->shape[i];
    return count;
}

bool rf_latent_save(const rf_latent *latent, const char *path, rf_error *err) {
    size_t bytes = rf_latent_count(latent) * sizeof(float);
    latent_file *file = rf_calloc(1, sizeof *file + bytes, err);
    if (!file)
        return false;
    const int *shape = latent->shape;
    int length =
        snprintf(file->header, sizeof file->header,
                 "{\"__metadata__\":{\"version\":\"1\"},"
                 "\"latent\":{\"dtype\":\"F32\",\"shape\":[%d,%d,%d,%d],\"data_offsets\":[0,%zu]}}",
                 shape[0], shape[1], shape[2], shape[3], bytes);
    memset(file->header + length, ' ', sizeof file->header - (size_t)length);
    file->header_size = sizeof file->header;
    memcpy(file->values, latent->values, bytes);
    bool ok = rf_file_write(path, file, sizeof *file + bytes, err);
    free(file);
    return ok;
}

static bool copy_latent(const rf_weight *tensor, rf_latent *latent, rf_error *err) {
    if (!tensor)
        return rf_fail(err, RF_INVALID, "no tensor is named \"latent\"");
    if (tensor->dtype != RF_DTYPE_F32 || tensor->rank != RF_COUNT(latent->shape))
        return rf_fail(err, RF_INVALID, "the latent is %s with %d axes, must be F32 [C,T,H,W]",
                       tensor->dtype_name, tensor->rank);
    for (int i = 0; i < tensor->rank; i++) {
        if (tensor->shape[i] < 1 || tensor->shape[i] > INT_MAX)
            return rf_fail(err, RF_INVALID, "the latent's axis %d is empty or too long", i);
        latent->shape[i] = (int)tensor->shape[i];
    }
    latent->values = rf_calloc(tensor->count, sizeof(float), err);
    if (!latent->values)
        return false;
    memcpy(latent->values, tensor->data, tensor->bytes);
    return true;
}

bool rf_latent_load(const char *path, rf_latent *latent, rf_error *err) {
    *latent = (rf_latent){0};
    rf_weights *file = rf_weights_open(path, err);
    if (!file)
        return false;
    bool ok = copy_latent(rf_weights_find(file, "latent"), latent, err) || rf_wrap(err, "%s", path);
    rf_weights_close(file);
    return ok;
}
