/* Which file of a folder holds the network. */
#ifndef RF_ENGINE_WEIGHTS_LOCATE_H
#define RF_ENGINE_WEIGHTS_LOCATE_H

#include "base/error.h"

/* The path of a shard index or of a lone safetensors file; the caller frees it. The names that
 * diffusers and transformers write come first, then their variants such as model.fp16.safetensors,
 * then any other name. A tie is an error that names both files. */
char *rf_weights_locate(const char *folder, rf_error *err);

#endif
