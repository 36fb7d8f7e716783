#include "base/transfer.h"

#include "base/alloc.h"
#include "base/files.h"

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

static bool feed(FILE *file, const char *path, char *piece, rf_byte_sink sink, rf_transfer progress,
                 rf_error *err) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0)
        return rf_fail_errno(err, "read", path);
    for (uint64_t done = 0; !feof(file);) {
        size_t size = fread(piece, 1, PIECE_SIZE, file);
        if (ferror(file))
            return rf_fail_errno(err, "read", path);
        done += size;
        if (!sink.write(sink.context, piece, size, err) ||
            !rf_transfer_report(progress, done, (uint64_t)status.st_size, err))
            return false;
    }
    return true;
}

bool rf_transfer_file(const char *path, rf_byte_sink sink, rf_transfer progress, rf_error *err) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return rf_fail_errno(err, "open", path);
    char *piece = rf_calloc(PIECE_SIZE, 1, err);
    bool ok = piece && feed(file, path, piece, sink, progress, err);
    free(piece);
    fclose(file);
    return ok;
}
