#include "io/catalog_copy.h"

#include "base/alloc.h"
#include "base/files.h"
#include "io/catalog.h"

#include <string.h>

static bool check_present(const rf_shard *shard, const char *path, rf_transfer progress,
                          rf_error *err) {
    rf_sha256 hash;
    uint64_t size;
    return rf_sha256_file(path, progress, &hash, &size, err) &&
           (rf_sha256_equal(&hash, &shard->sha256) ||
            rf_fail(err, RF_INVALID,
                    "%s is there already with other contents; delete it or move it away", path));
}

static bool fetch(rf_store *store, const rf_shard *shard, const char *path, rf_transfer progress,
                  rf_error *err) {
    const char *name = basename(path);
    char *unchecked = rf_format(err, "%.*s.%s.unchecked", (int)(name - path), path, name);
    bool ok = unchecked && rf_folder_make_parent(path, err) &&
              rf_catalog_fetch_shard(store, shard, unchecked, path, progress, err);
    free(unchecked);
    return ok;
}

bool rf_catalog_copy(rf_store *store, const rf_manifest *manifest, const char *folder,
                     rf_transfer progress, rf_error *err) {
    rf_transfer_part part = {.whole = progress, .total = rf_manifest_bytes(manifest)};
    bool ok = true;
    for (size_t i = 0; ok && i < manifest->shard_count; i++) {
        const rf_shard *shard = &manifest->shards[i];
        rf_transfer copying = rf_transfer_of_part(&part);
        char *path = rf_format(err, "%s/%s", folder, shard->path);
        ok = path && (rf_is_file(path) ? check_present(shard, path, copying, err)
                                       : fetch(store, shard, path, copying, err) ||
                                             rf_wrap(err, "fetch %s", shard->path));
        free(path);
        part.before += shard->size;
    }
    return ok;
}
