/* A file is a checksum and then the driver's data. Drivers trust what they are given, so the
 * checksum covers the owner too: data that is damaged or another's never reaches one. */
#include "engine/gpu/pipeline_cache.h"

#include "base/alloc.h"
#include "base/draft.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

enum { VERSION = 1, DIGITS = 64 };

/* The kernels of past releases pile up. A file that outgrows this is started anew. */
static const size_t max_file_bytes = 64 * RF_MIB;

static bool name_file(rf_pipeline_cache *cache, const rf_device *device, const char *folder,
                      rf_error *err) {
    VkPhysicalDeviceProperties p;
    vkGetPhysicalDeviceProperties(device->physical.handle, &p);
    uint32_t owner[5 + VK_UUID_SIZE / sizeof(uint32_t)] = {VERSION, p.vendorID, p.deviceID,
                                                           p.driverVersion, device->target.tier};
    memcpy(owner + 5, p.pipelineCacheUUID, VK_UUID_SIZE);
    if (!rf_sha256_bytes(owner, sizeof owner, &cache->owner, err))
        return false;
    char name[64];
    snprintf(name, sizeof name, "%s-%.16s", rf_tier_name(device->target.tier), cache->owner.hex);
    cache->path = rf_path_join(folder, name);
    return true;
}

static bool sum(const rf_pipeline_cache *cache, const void *data, size_t size, rf_sha256 *checksum,
                rf_error *err) {
    rf_sha256_stream *stream = rf_sha256_open(err);
    bool ok = stream && rf_sha256_add(stream, cache->owner.hex, DIGITS, err) &&
              rf_sha256_add(stream, data, size, err) && rf_sha256_finish(stream, checksum, err);
    rf_sha256_close(stream);
    return ok;
}

static bool check(const rf_pipeline_cache *cache, const char *file, size_t size, rf_error *err) {
    rf_sha256 checksum;
    if (size > DIGITS && !sum(cache, file + DIGITS, size - DIGITS, &checksum, err))
        return false;
    return (size > DIGITS && memcmp(file, checksum.hex, DIGITS) == 0) ||
           rf_fail(err, RF_INVALID, "%s is damaged, or of another device", cache->path.text);
}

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
    if (!rf_is_file(cache->path.text))
        return true;
    size_t size;
    char *file = rf_file_read(cache->path.text, max_file_bytes, &size, err);
    bool ok = file && check(cache, file, size, err) &&
              create(cache->device, file + DIGITS, size - DIGITS, handle, err);
    free(file);
    return ok;
}

void rf_pipeline_cache_open(rf_pipeline_cache *cache, const rf_device *device, const char *folder) {
    *cache = (rf_pipeline_cache){.device = device->handle};
    if (!folder)
        return;
    rf_error err;
    if (!name_file(cache, device, folder, &err) || !load(cache, &cache->handle, &err))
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
    rf_sha256 checksum;
    rf_draft draft = {0};
    bool ok = data && fetch(cache->device, cache->handle, data, &size, err) &&
              sum(cache, data, size, &checksum, err) &&
              rf_folder_make_parent(cache->path.text, err) &&
              rf_draft_open(&draft, cache->path.text, err) &&
              rf_draft_append(&draft, checksum.hex, DIGITS, err) &&
              rf_draft_append(&draft, data, size, err) && rf_draft_replace(&draft, err);
    rf_draft_close(&draft);
    free(data);
    return ok;
}

void rf_pipeline_cache_save(rf_pipeline_cache *cache) {
    if (!cache->handle || !cache->path.text[0])
        return;
    size_t stored_size, size;
    rf_error err;
    if (merge_file(cache, &stored_size, &err) &&
        fetch(cache->device, cache->handle, NULL, &size, &err) &&
        (size == stored_size || write_file(cache, size, &err)))
        return;
    rf_log(RF_LOG_WARNING, "compiled kernels are not kept: %s", err.message);
    cache->path.text[0] = '\0';
}

void rf_pipeline_cache_close(rf_pipeline_cache *cache) {
    if (cache->handle)
        vkDestroyPipelineCache(cache->device, cache->handle, NULL);
}
