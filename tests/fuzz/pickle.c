/* The input is the data.pkl of a PyTorch file that is otherwise sound, and has one storage. */
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

enum { STORAGE_BYTES = 96, MEMBERS = 2 };

/* The fields that a member's own header and its entry in the directory have in common. */
static void put_description(rf_buffer *out, const char *name, size_t size) {
    rf_fuzz_put_number(out, 0, 14); /* version, flags, method, time and checksum */
    rf_fuzz_put_number(out, size, 4);
    rf_fuzz_put_number(out, size, 4);
    rf_fuzz_put_number(out, strlen(name), 2);
    rf_fuzz_put_number(out, 0, 2); /* no extra field */
}

static void put_member(rf_buffer *file, rf_buffer *directory, const char *name, const void *data,
                       size_t size) {
    rf_fuzz_put(directory, "PK\1\2\0\0", 6);
    put_description(directory, name, size);
    rf_fuzz_put_number(directory, 0, 10); /* comment, disk and attributes */
    rf_fuzz_put_number(directory, file->size, 4);
    rf_fuzz_put(directory, name, strlen(name));

    rf_fuzz_put(file, "PK\3\4", 4);
    put_description(file, name, size);
    rf_fuzz_put(file, name, strlen(name));
    rf_fuzz_put(file, data, size);
}

static void put_directory(rf_buffer *file, const rf_buffer *directory) {
    size_t offset = file->size;
    rf_fuzz_put(file, directory->data, directory->size);
    rf_fuzz_put(file, "PK\5\6\0\0\0\0", 8);
    rf_fuzz_put_number(file, MEMBERS, 2);
    rf_fuzz_put_number(file, MEMBERS, 2);
    rf_fuzz_put_number(file, directory->size, 4);
    rf_fuzz_put_number(file, offset, 4);
    rf_fuzz_put_number(file, 0, 2); /* no comment */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rf_buffer file = {0}, directory = {0};
    put_member(&file, &directory, "a/data.pkl", data, size);
    put_member(&file, &directory, "a/data/0", (char[STORAGE_BYTES]){0}, STORAGE_BYTES);
    put_directory(&file, &directory);
    rf_fuzz_shard(rf_pth_read, file.data, file.size);
    free(directory.data);
    free(file.data);
    return 0;
}
