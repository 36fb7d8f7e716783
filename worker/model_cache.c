/* The cache folder holds
 *   shards/<sha256>/data        a shard; it got this name only after its hash was checked
 *   shards/<sha256>/verified    that file's identity at the time, so any later write shows
 *   shards/<sha256>/lock        held while the shard is checked or fetched
 *   models/<manifest>/<stage>/  the model's layout, as links to the shards */
#include "worker/model_cache.h"

#include "base/alloc.h"
#include "base/draft.h"
#include "base/files.h"
#include "base/log.h"
#include "base/waiting.h"
#include "io/catalog.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* One shard's place in the cache. */
typedef struct {
    const rf_shard *shard;
    rf_transfer progress;
    char *folder, *data, *verified, *lock, *download;
} slot;

typedef struct {
    char text[96];
} identity;

static bool slot_open(slot *s, const char *cache_dir, rf_error *err) {
    s->folder = rf_format(err, "%s/shards/%s", cache_dir, s->shard->sha256.hex);
    if (!s->folder)
        return false;
    s->data = rf_format(err, "%s/data", s->folder);
    s->verified = rf_format(err, "%s/verified", s->folder);
    s->lock = rf_format(err, "%s/lock", s->folder);
    s->download = rf_format(err, "%s/download", s->folder);
    return s->data && s->verified && s->lock && s->download && rf_folder_make(s->folder, err);
}

static void slot_close(slot *s) {
    free(s->folder);
    free(s->data);
    free(s->verified);
    free(s->lock);
    free(s->download);
}

/* Unlike the time of modification, the time of change can't be set back. */
static bool identify(const char *path, identity *id) {
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    snprintf(id->text, sizeof id->text, "inode %ju size %jd changed %jd.%09ld\n",
             (uintmax_t)file.st_ino, (intmax_t)file.st_size, (intmax_t)file.st_ctim.tv_sec,
             file.st_ctim.tv_nsec);
    return true;
}

/* Spares each task the hashing of many gigabytes. */
static bool is_untouched(const slot *s) {
    identity now;
    size_t size;
    rf_error ignored;
    char *then = rf_file_read(s->verified, sizeof now.text, &size, &ignored);
    bool same = then && identify(s->data, &now) && strcmp(then, now.text) == 0;
    free(then);
    return same;
}

static bool mark_verified(const slot *s, rf_error *err) {
    identity id;
    if (!identify(s->data, &id))
        return rf_fail_errno(err, "examine", s->data);
    return rf_file_write(s->verified, id.text, strlen(id.text), err);
}

static bool check_hash(const slot *s, const char *path, bool *intact, rf_error *err) {
    rf_sha256 hash;
    uint64_t size;
    if (!rf_sha256_file(path, s->progress, &hash, &size, err))
        return false;
    *intact = rf_sha256_equal(&hash, &s->shard->sha256);
    return true;
}

/* With the lock held, any draft here is that of a process that died. */
static void remove_drafts(const slot *s) {
    DIR *folder = opendir(s->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (rf_is_draft_name(entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static bool download(const slot *s, rf_store *store, rf_error *err) {
    remove_drafts(s);
    return rf_catalog_fetch_shard(store, s->shard, s->download, s->data, s->progress, err);
}

static bool fill(const slot *s, rf_store *store, rf_error *err) {
    if (is_untouched(s))
        return true;
    bool intact = false;
    if (rf_is_file(s->data)) {
        if (!check_hash(s, s->data, &intact, err) && err->kind == RF_STOPPED)
            return false;
        if (!intact) {
            rf_log(RF_LOG_WARNING, "%s is damaged; fetching it again", s->data);
            unlink(s->data);
        }
    }
    return (intact || download(s, store, err)) && mark_verified(s, err);
}

/* The link is relative, so containers may mount the cache at different paths. */
static char *link_target(const rf_shard *shard, rf_error *err) {
    char *target = rf_format(err, "../../../shards/%s/data", shard->sha256.hex);
    for (const char *at = shard->path; target && (at = strchr(at, '/')); at++) {
        char *deeper = rf_format(err, "../%s", target);
        free(target);
        target = deeper;
    }
    return target;
}

static bool links_to(const char *path, const char *target) {
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);
    return length == (ssize_t)strlen(target) && memcmp(text, target, (size_t)length) == 0;
}

static bool make_link(const char *path, const char *target, rf_error *err) {
    if (links_to(path, target))
        return true;
    if (!rf_folder_make_parent(path, err))
        return false;
    unlink(path);
    return symlink(target, path) == 0 || rf_fail_errno(err, "link", path);
}

static bool link_shard(const rf_shard *shard, const char *view, rf_error *err) {
    char *path = rf_format(err, "%s/%s", view, shard->path);
    char *target = link_target(shard, err);
    bool ok = path && target && make_link(path, target, err);
    free(target);
    free(path);
    return ok;
}

static bool provide_under_lock(const slot *s, rf_store *store, const char *view, rf_error *err) {
    int fd = rf_wait_for_lock(s->lock, s->progress, 0, s->shard->size, err);
    if (fd < 0)
        return false;
    bool ok = fill(s, store, err) && link_shard(s->shard, view, err);
    close(fd);
    return ok;
}

char *rf_model_cache_fetch(const char *cache_dir, rf_store *store, const rf_sha256 *hash,
                           const rf_manifest *manifest, rf_stage stage, rf_transfer progress,
                           rf_error *err) {
    char *view = rf_format(err, "%s/models/%s/%s", cache_dir, hash->hex, rf_stage_name(stage));
    rf_transfer_part part = {.whole = progress, .total = rf_manifest_stage_bytes(manifest, stage)};
    bool ok = view && rf_folder_make(view, err);
    for (size_t i = 0; ok && i < manifest->shard_count; i++) {
        slot s = {.shard = &manifest->shards[i], .progress = rf_transfer_of_part(&part)};
        if (!s.shard->read_by[stage])
            continue;
        ok = (slot_open(&s, cache_dir, err) && provide_under_lock(&s, store, view, err)) ||
             rf_wrap(err, "fetch %s", s.shard->path);
        slot_close(&s);
        part.before += s.shard->size;
    }
    if (ok && rf_transfer_report(progress, part.total, part.total, err))
        return view;
    free(view);
    return NULL;
}
