#include "worker/model_push.h"

#include "base/alloc.h"
#include "io/catalog.h"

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

bool rf_model_push(rf_store *store, const char *name, rf_manifest *manifest,
                   const rf_model_file *files, rf_transfer progress, rf_model_pushed *pushed,
                   rf_error *err) {
    *pushed = (rf_model_pushed){0};
    const char **sources = rf_calloc(manifest->shard_count, sizeof *sources, err);
    for (size_t i = 0; sources && i < manifest->shard_count; i++)
        sources[i] = files[i].source;
    rf_transfer_part part = {.whole = progress, .total = 2 * rf_manifest_bytes(manifest)};
    bool ok = sources && rf_catalog_check_name(name, err) &&
              hash_shards(manifest, sources, &part, err) &&
              rf_catalog_publish(store, name, manifest, sources, rf_transfer_of_part(&part),
                                 &pushed->hash, &pushed->uploaded_bytes, err);
    free(sources);
    return ok;
}
