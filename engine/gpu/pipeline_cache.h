/* What the driver has compiled, kept on disk. Trouble with it costs a warning, and nothing else. */
#ifndef RF_ENGINE_GPU_PIPELINE_CACHE_H
#define RF_ENGINE_GPU_PIPELINE_CACHE_H

#include "engine/gpu/cache_file.h"

/* Zeroed, it keeps nothing. */
typedef struct {
    VkDevice device;
    VkPipelineCache handle; /* to create pipelines with; may be NULL */
    rf_cache_file file;     /* none once it could not be written */
} rf_pipeline_cache;

/* Borrows `folder` for the call. With NULL, the cache keeps nothing. */
void rf_pipeline_cache_open(rf_pipeline_cache *cache, const rf_device *device, const char *folder);
/* Adds to the file what it lacks. */
void rf_pipeline_cache_save(rf_pipeline_cache *cache);
void rf_pipeline_cache_close(rf_pipeline_cache *cache);

#endif
