#include "engine/gpu/pipeline_cache.h"

#include "base/alloc.h"
#include "base/log.h"

static bool create(VkDevice device, const void *data, size_t size, VkPipelineCache *handle,
                   rf_error *err) {
    VkPipelineCacheCreateInfo info = {RF_VK_TYPE(PIPELINE_CACHE_CREATE_INFO),
                                      .initialDataSize = size, .pInitialData = data};
    VkPipelineCache created;
    if (!rf_vulkan_check(vkCreatePipelineCache(device, &info, NULL, &created),
                         "create a pipeline cache", err))
        return false;
    *handle = created;
    return true;
}

/* Leaves *handle as it is if there is no file, or on failure. */
static bool load(const rf_pipeline_cache *cache, VkPipelineCache *handle, rf_error *err) {
    void *data;
    size_t size;
    bool ok = rf_cache_file_read(&cache->file, &data, &size, err) &&
              (!data || create(cache->device, data, size, handle, err));
    free(data);
    return ok;
}

void rf_pipeline_cache_open(rf_pipeline_cache *cache, const rf_device *device, const char *folder) {
    *cache = (rf_pipeline_cache){.device = device->handle};
    if (!folder)
        return;
    rf_error err;
    if (!rf_cache_file_name(&cache->file, device, folder, "", &err) ||
        !load(cache, &cache->handle, &err))
        rf_log(RF_LOG_WARNING, "compiling the kernels anew: %s", err.message);
    if (!cache->handle && !create(cache->device, NULL, 0, &cache->handle, &err))
        rf_log(RF_LOG_WARNING, "compiled kernels are not kept: %s", err.message);
}

static bool fetch(VkDevice device, VkPipelineCache handle, void *data, size_t *size,
                  rf_error *err) {
    return rf_vulkan_check(vkGetPipelineCacheData(device, handle, size, data),
                           "read the pipeline cache", err);
}

/* Another process may have added to the file. *size is of all that it holds, or 0. */
static bool merge_file(const rf_pipeline_cache *cache, size_t *size, rf_error *err) {
    VkPipelineCache stored = NULL;
    rf_error unread; /* such a file is replaced */
    *size = 0;
    if (!load(cache, &stored, &unread) || !stored)
        return true;
    bool ok = fetch(cache->device, stored, NULL, size, err) &&
              rf_vulkan_check(vkMergePipelineCaches(cache->device, cache->handle, 1, &stored),
                              "merge pipeline caches", err);
    vkDestroyPipelineCache(cache->device, stored, NULL);
    return ok;
}

static bool write_file(const rf_pipeline_cache *cache, size_t size, rf_error *err) {
    void *data = rf_calloc(size, 1, err);
    bool ok = data && fetch(cache->device, cache->handle, data, &size, err) &&
              rf_cache_file_write(&cache->file, data, size, err);
    free(data);
    return ok;
}

void rf_pipeline_cache_save(rf_pipeline_cache *cache) {
    if (!cache->handle || !cache->file.path.text[0])
        return;
    size_t stored_size, size;
    rf_error err;
    if (merge_file(cache, &stored_size, &err) &&
        fetch(cache->device, cache->handle, NULL, &size, &err) &&
        (size == stored_size || write_file(cache, size, &err)))
        return;
    rf_log(RF_LOG_WARNING, "compiled kernels are not kept: %s", err.message);
    cache->file = (rf_cache_file){0};
}

void rf_pipeline_cache_close(rf_pipeline_cache *cache) {
    if (cache->handle)
        vkDestroyPipelineCache(cache->device, cache->handle, NULL);
}
