/* The store as a folder: a key is a file's path in it. `self` is the folder's absolute path. */
#include "base/alloc.h"
#include "base/draft.h"
#include "base/files.h"
#include "io/store_backend.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void *folder_open(const char *location, char **url, rf_error *err) {
    if (!rf_folder_make(location, err))
        return NULL;
    *url = realpath(location, NULL);
    if (*url)
        return rf_strdup(*url, err);
    rf_fail_errno(err, "find", location);
    return NULL;
}

static char *path_of(const char *root, const char *key, rf_error *err) {
    return rf_format(err, "%s/%s", root, key);
}

static bool errno_means_absent(void) {
    return errno == ENOENT || errno == ENOTDIR || errno == EISDIR;
}

static bool open_draft(rf_draft *draft, const char *root, const char *key, rf_error *err) {
    *draft = (rf_draft){0};
    char *path = path_of(root, key, err);
    bool ok = path && rf_folder_make_parent(path, err) && rf_draft_open(draft, path, err);
    free(path);
    return ok;
}

static bool fill_draft(rf_draft *draft, const char *root, const rf_store_object *object,
                       rf_error *err) {
    return open_draft(draft, root, object->key, err) &&
           rf_draft_append(draft, object->data, object->size, err);
}

static bool folder_put(void *self, const rf_store_object *object, rf_error *err) {
    rf_draft draft;
    bool ok = fill_draft(&draft, self, object, err) && rf_draft_replace(&draft, err);
    rf_draft_close(&draft);
    return ok;
}

static bool folder_create(void *self, const rf_store_object *object, bool *created, rf_error *err) {
    rf_draft draft;
    bool ok = fill_draft(&draft, self, object, err) && rf_draft_create(&draft, created, err);
    rf_draft_close(&draft);
    return ok;
}

static bool folder_put_file(void *self, const char *key, const char *content_type, const char *path,
                            rf_transfer progress, rf_error *err) {
    (void)content_type;
    rf_draft draft;
    bool ok = open_draft(&draft, self, key, err) &&
              rf_transfer_file(path, rf_draft_sink(&draft), progress, err) &&
              rf_draft_replace(&draft, err);
    rf_draft_close(&draft);
    return ok;
}

static bool stat_file(const char *path, rf_store_status *status, rf_error *err) {
    struct stat file;
    *status = (rf_store_status){0};
    if (stat(path, &file) != 0)
        return errno_means_absent() || rf_fail_errno(err, "examine", path);
    if (S_ISREG(file.st_mode))
        *status = (rf_store_status){.exists = true, .size = (uint64_t)file.st_size};
    return true;
}

static bool folder_get(void *self, const char *key, const rf_byte_range *range, rf_byte_sink sink,
                       rf_transfer progress, bool *found, rf_error *err) {
    char *path = path_of(self, key, err);
    rf_store_status status = {0};
    bool ok = path && stat_file(path, &status, err) &&
              (!status.exists || (range ? rf_transfer_file_range(path, *range, sink, progress, err)
                                        : rf_transfer_file(path, sink, progress, err)));
    *found = status.exists;
    free(path);
    return ok;
}

static bool folder_stat(void *self, const char *key, rf_store_status *status, rf_error *err) {
    char *path = path_of(self, key, err);
    bool ok = path && stat_file(path, status, err);
    free(path);
    return ok;
}

/* Empty folders stay: removing one would race with a writer that has just made it. */
static bool folder_remove(void *self, const char *key, rf_error *err) {
    char *path = path_of(self, key, err);
    bool ok =
        path && (unlink(path) == 0 || errno_means_absent() || rf_fail_errno(err, "remove", path));
    free(path);
    return ok;
}

typedef struct {
    size_t key_offset; /* of a key within its file's path */
    rf_store_listing *listing;
} walk;

static bool walk_folder(const walk *w, const char *folder, const char *name_prefix, rf_error *err);

static bool walk_entry(const walk *w, const char *folder, const char *name, rf_error *err) {
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || rf_is_draft_name(name))
        return true;
    char *path = path_of(folder, name, err);
    rf_store_status status;
    bool ok = path && stat_file(path, &status, err);
    if (ok)
        ok = status.exists
                 ? rf_store_listing_add(w->listing, path + w->key_offset, status.size, err)
                 : walk_folder(w, path, "", err);
    free(path);
    return ok;
}

static bool walk_folder(const walk *w, const char *folder, const char *name_prefix, rf_error *err) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    if (count < 0)
        return errno_means_absent() || rf_fail_errno(err, "list", folder);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        if (ok && strncmp(entries[i]->d_name, name_prefix, strlen(name_prefix)) == 0)
            ok = walk_entry(w, folder, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool folder_list(void *self, const char *prefix, rf_store_listing *listing, rf_error *err) {
    char *path = path_of(self, prefix, err);
    if (!path)
        return false;
    char *last_slash = strrchr(path, '/');
    *last_slash = '\0';
    walk w = {.key_offset = strlen(self) + 1, .listing = listing};
    bool ok = walk_folder(&w, path, last_slash + 1, err);
    free(path);
    return ok;
}

const rf_store_backend rf_folder_backend = {
    .open = folder_open,
    .close = free,
    .put = folder_put,
    .create = folder_create,
    .put_file = folder_put_file,
    .get = folder_get,
    .stat = folder_stat,
    .remove = folder_remove,
    .list = folder_list,
};
