/* From what the engine's inspection finds to what the farm records. */
#ifndef RF_WORKER_MODEL_MANIFEST_H
#define RF_WORKER_MODEL_MANIFEST_H

#include "engine/family.h"
#include "proto/manifest.h"

/* Fills in all but the shards' hashes; shard i is info->files[i]. The caller frees the manifest,
 * even on failure. */
bool rf_manifest_of_model(const rf_model_info *info, rf_manifest *manifest, rf_error *err);
/* The same for what rf_lora_describe finds. */
bool rf_manifest_of_lora(const rf_model_info *info, rf_manifest *manifest, rf_error *err);

#endif
