#include "base/transfer.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/numbers.h"

#include <stdio.h>
#include <sys/stat.h>

enum { PIECE_SIZE = 1 << 20 };

bool rf_transfer_report(rf_transfer transfer, uint64_t done, uint64_t total, rf_error *err) {
    if (transfer.report && !transfer.report(transfer.context, done, total))
        return rf_fail(err, RF_STOPPED, "stopped");
    return true;
}

static bool report_part(void *context, uint64_t done, uint64_t total) {
    (void)total;
    const rf_transfer_part *part = context;
    return part->whole.report(part->whole.context, part->before + done, part->total);
}

rf_transfer rf_transfer_of_part(rf_transfer_part *part) {
    return part->whole.report ? (rf_transfer){report_part, part} : RF_UNWATCHED;
}

static bool feed(FILE *file, const char *path, rf_byte_range range, char *piece, rf_byte_sink sink,
                 rf_transfer progress, rf_error *err) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0 ||
        (range.start > 0 && fseeko(file, (off_t)range.start, SEEK_SET) != 0))
        return rf_fail_errno(err, "read", path);
    uint64_t end = (uint64_t)status.st_size;
    uint64_t total = RF_MIN(range.size, end - RF_MIN(range.start, end));
    for (uint64_t done = 0; done < range.size && !feof(file);) {
        size_t size = fread(piece, 1, RF_MIN(PIECE_SIZE, range.size - done), file);
        if (ferror(file))
            return rf_fail_errno(err, "read", path);
        done += size;
        if (!sink.write(sink.context, piece, size, err) ||
            !rf_transfer_report(progress, done, total, err))
            return false;
    }
    return true;
}

bool rf_transfer_file_range(const char *path, rf_byte_range range, rf_byte_sink sink,
                            rf_transfer progress, rf_error *err) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return rf_fail_errno(err, "open", path);
    char *piece = rf_calloc(PIECE_SIZE, 1, err);
    bool ok = piece && feed(file, path, range, piece, sink, progress, err);
    free(piece);
    fclose(file);
    return ok;
}

bool rf_transfer_file(const char *path, rf_byte_sink sink, rf_transfer progress, rf_error *err) {
    return rf_transfer_file_range(path, (rf_byte_range){0, UINT64_MAX}, sink, progress, err);
}
