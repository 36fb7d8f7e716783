/* One file of tensors, and the readers that list them: one per file format. */
#ifndef RF_ENGINE_WEIGHTS_SHARD_H
#define RF_ENGINE_WEIGHTS_SHARD_H

#include "engine/weights/mapping.h"
#include "engine/weights/weights.h"

/* A reader is given `path` and `file`, and fills the rest. Whether or not it succeeds, its caller
 * frees `tensors` and each one's `name` and `dtype_name`, and names the file in any error. */
typedef struct {
    char *path;
    rf_mapping file;
    rf_weight *tensors;
    size_t count;
} rf_shard;

bool rf_safetensors_read(rf_shard *shard, rf_error *err);

#endif
