/* An archive ends with a record that locates its directory, which locates each member. Numbers too
 * large for their fields are all ones there, and ZIP64's records have the true values. */
#include "engine/weights/zip.h"

#include "base/alloc.h"

#include <string.h>

enum {
    END_BYTES = 22,
    MAX_COMMENT_BYTES = 65535,
    LOCATOR_BYTES = 20,
    MIN_ENTRY_BYTES = 46,
    ZIP64_FIELD = 1,
    ENCRYPTED = 1,
};

typedef struct {
    uint64_t count, size, offset;
    uint64_t end; /* where the records that follow it start */
} directory;

static bool fail_damaged(rf_error *err) {
    return rf_fail(err, RF_INVALID, "its ZIP directory is damaged: download it again");
}

static bool find_end_record(rf_cursor file, uint64_t *offset, rf_error *err) {
    for (size_t comment = 0; comment <= MAX_COMMENT_BYTES && END_BYTES + comment <= file.size;
         comment++) {
        *offset = file.size - END_BYTES - comment;
        rf_cursor record = rf_cursor_from(file, *offset);
        rf_cursor comment_size = rf_cursor_from(record, END_BYTES - 2);
        if (rf_cursor_skip(&record, "PK\5\6") && rf_cursor_unsigned(&comment_size, 2) == comment)
            return true;
    }
    return rf_fail(err, RF_INVALID, "truncated: its ZIP directory is missing: download it again");
}

static void read_end_record(rf_cursor record, directory *d) {
    rf_cursor_take(&record, 10); /* the signature and the numbers of disks */
    d->count = rf_cursor_unsigned(&record, 2);
    d->size = rf_cursor_unsigned(&record, 4);
    d->offset = rf_cursor_unsigned(&record, 4);
}

static bool read_zip64_end_record(rf_cursor file, rf_cursor locator, directory *d) {
    rf_cursor_take(&locator, 4); /* the disk */
    d->end = rf_cursor_unsigned(&locator, 8);
    rf_cursor record = rf_cursor_from(file, d->end);
    bool found = rf_cursor_skip(&record, "PK\6\6");
    rf_cursor_take(&record, 28); /* its size, versions and the numbers of disks */
    d->count = rf_cursor_unsigned(&record, 8);
    d->size = rf_cursor_unsigned(&record, 8);
    d->offset = rf_cursor_unsigned(&record, 8);
    return found && !record.overrun;
}

static bool find_directory(rf_cursor file, directory *d, rf_error *err) {
    if (!find_end_record(file, &d->end, err))
        return false;
    rf_cursor locator = rf_cursor_from(file, d->end - LOCATOR_BYTES);
    if (!rf_cursor_skip(&locator, "PK\6\7"))
        read_end_record(rf_cursor_from(file, d->end), d);
    else if (!read_zip64_end_record(file, locator, d))
        return fail_damaged(err);
    if (d->size > d->end || d->offset != d->end - d->size || d->count > d->size / MIN_ENTRY_BYTES)
        return fail_damaged(err);
    return true;
}

/* Empty if there is none. */
static rf_cursor find_zip64_field(rf_cursor extra) {
    while (extra.size > 0) {
        uint64_t id = rf_cursor_unsigned(&extra, 2);
        rf_cursor field = rf_cursor_take(&extra, rf_cursor_unsigned(&extra, 2));
        if (id == ZIP64_FIELD)
            return field;
    }
    return extra;
}

static uint64_t widen(uint64_t value, rf_cursor *zip64) {
    return value == UINT32_MAX ? rf_cursor_unsigned(zip64, 8) : value;
}

/* A member's own header repeats its name, and has an extra field of another size. */
static bool find_data(rf_cursor header, rf_cursor name, uint64_t size, rf_cursor *data) {
    bool found = rf_cursor_skip(&header, "PK\3\4");
    rf_cursor_take(&header, 22); /* what the directory has said */
    uint64_t name_size = rf_cursor_unsigned(&header, 2);
    uint64_t extra_size = rf_cursor_unsigned(&header, 2);
    found &= rf_cursor_compare(rf_cursor_take(&header, name_size), name) == 0;
    rf_cursor_take(&header, extra_size);
    *data = rf_cursor_take(&header, size);
    return found && !data->overrun;
}

static rf_cursor drop_first_folder(rf_cursor path) {
    const char *slash = memchr(path.data, '/', path.size);
    return slash ? rf_cursor_from(path, (size_t)(slash + 1 - path.data)) : path;
}

static bool read_entry(rf_cursor file, rf_cursor *c, rf_zip_member *member) {
    bool found = rf_cursor_skip(c, "PK\1\2");
    rf_cursor_take(c, 4); /* versions */
    uint64_t flags = rf_cursor_unsigned(c, 2), method = rf_cursor_unsigned(c, 2);
    rf_cursor_take(c, 8); /* time and checksum */
    uint64_t stored_size = rf_cursor_unsigned(c, 4), full_size = rf_cursor_unsigned(c, 4);
    uint64_t name_size = rf_cursor_unsigned(c, 2), extra_size = rf_cursor_unsigned(c, 2);
    uint64_t comment_size = rf_cursor_unsigned(c, 2);
    rf_cursor_take(c, 8); /* disk and attributes */
    uint64_t offset = rf_cursor_unsigned(c, 4);
    rf_cursor name = rf_cursor_take(c, name_size);
    rf_cursor zip64 = find_zip64_field(rf_cursor_take(c, extra_size));
    rf_cursor_take(c, comment_size);

    full_size = widen(full_size, &zip64);
    stored_size = widen(stored_size, &zip64);
    offset = widen(offset, &zip64);
    member->name = drop_first_folder(name);
    member->compressed = method != 0 || flags & ENCRYPTED;
    return found && !c->overrun && (member->compressed || full_size == stored_size) &&
           find_data(rf_cursor_from(file, offset), name, stored_size, &member->data);
}

static int compare_names(const void *a, const void *b) {
    return rf_cursor_compare(((const rf_zip_member *)a)->name, ((const rf_zip_member *)b)->name);
}

bool rf_zip_read(rf_zip *zip, rf_cursor file, rf_error *err) {
    *zip = (rf_zip){0};
    directory d = {0};
    if (!find_directory(file, &d, err))
        return false;
    zip->members = rf_calloc(d.count, sizeof *zip->members, err);
    if (!zip->members)
        return false;
    for (rf_cursor entries = rf_cursor_from(file, d.offset); zip->count < d.count; zip->count++)
        if (!read_entry(file, &entries, &zip->members[zip->count]))
            return fail_damaged(err);
    qsort(zip->members, zip->count, sizeof *zip->members, compare_names);
    return true;
}

void rf_zip_free(rf_zip *zip) {
    free(zip->members);
}

static const rf_zip_member *find(const rf_zip *zip, const char *name) {
    rf_zip_member key = {.name = rf_cursor_of(name)};
    return bsearch(&key, zip->members, zip->count, sizeof key, compare_names);
}

bool rf_zip_has(const rf_zip *zip, const char *name) {
    return find(zip, name) != NULL;
}

bool rf_zip_get(const rf_zip *zip, const char *name, rf_cursor *data, rf_error *err) {
    const rf_zip_member *member = find(zip, name);
    if (!member)
        return rf_fail(err, RF_INVALID, "the ZIP archive lacks %s, which PyTorch writes", name);
    if (member->compressed)
        return rf_fail(err, RF_INVALID, "%s is compressed, which PyTorch never does", name);
    *data = member->data;
    return true;
}
