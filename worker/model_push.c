#include "worker/model_push.h"

#include "base/alloc.h"
#include "base/files.h"
#include "io/catalog.h"

#include <sys/stat.h>

static bool describe_shard(const rf_model_file *file, rf_shard *shard, rf_error *err) {
    shard->read_by[RF_STAGE_DENOISE] = file->read_by[RF_ENGINE_DENOISE];
    shard->read_by[RF_STAGE_DECODE] = file->read_by[RF_ENGINE_DECODE];
    shard->path = rf_strdup(file->path, err);
    struct stat status = {0};
    bool ok = shard->path &&
              (stat(file->source, &status) == 0 || rf_fail_errno(err, "read", file->source));
    shard->size = (uint64_t)status.st_size;
    return ok;
}

/* Fills in all but the hashes. */
static bool describe_model(const rf_model_info *info, rf_manifest *manifest, uint64_t *bytes,
                           rf_error *err) {
    *manifest = (rf_manifest){
        .family = rf_strdup(info->family, err),
        .recipe = cJSON_Duplicate(info->recipe, true),
        .dimensions = cJSON_Duplicate(info->dimensions, true),
        .side_multiple = info->side_multiple,
        .frame_multiple = info->frame_multiple,
        .least_pixels = info->least_pixels,
        .shards = rf_calloc(info->file_count, sizeof *manifest->shards, err),
    };
    if (!manifest->family || !manifest->shards)
        return false;
    manifest->shard_count = info->file_count;
    for (size_t i = 0; i < info->file_count; i++) {
        if (!describe_shard(&info->files[i], &manifest->shards[i], err))
            return false;
        *bytes += manifest->shards[i].size;
    }
    return true;
}

static bool hash_shards(rf_manifest *manifest, const char *const *sources, rf_transfer_part *part,
                        rf_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < manifest->shard_count; i++) {
        rf_shard *shard = &manifest->shards[i];
        const char *path = sources[i];
        uint64_t size;
        ok = rf_sha256_file(path, rf_transfer_of_part(part), &shard->sha256, &size, err);
        if (ok && size != shard->size)
            ok = rf_fail(err, RF_INVALID, "%s is still being written", path);
        part->before += shard->size;
    }
    return ok;
}

bool rf_model_push(rf_store *store, const char *name, const rf_model_info *info,
                   rf_transfer progress, rf_model_pushed *pushed, rf_error *err) {
    *pushed = (rf_model_pushed){0};
    rf_manifest manifest = {0};
    const char **sources = rf_calloc(info->file_count, sizeof *sources, err);
    for (size_t i = 0; sources && i < info->file_count; i++)
        sources[i] = info->files[i].source;
    bool ok = sources && rf_catalog_check_name(name, err) &&
              describe_model(info, &manifest, &pushed->total_bytes, err);
    rf_transfer_part part = {.whole = progress, .total = 2 * pushed->total_bytes};
    ok = ok && hash_shards(&manifest, sources, &part, err) &&
         rf_catalog_publish(store, name, &manifest, sources, rf_transfer_of_part(&part),
                            &pushed->hash, &pushed->uploaded_bytes, err);
    free(sources);
    rf_manifest_free(&manifest);
    return ok;
}
