/* A safetensors file is the size of its header in eight little-endian bytes, that header as a JSON
 * object of {dtype, shape, data_offsets} by name, and the tensors' bytes with no gaps. */
#include "engine/weights/shard.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <string.h>

enum { PREFIX_BYTES = 8, MAX_HEADER_BYTES = 100000000 };

typedef struct {
    const char *name;
    rf_dtype dtype;
    uint64_t bytes;
} dtype_row;

static const dtype_row dtypes[] = {
    {"F32", RF_DTYPE_F32, 4},       {"F16", RF_DTYPE_F16, 2},       {"BF16", RF_DTYPE_BF16, 2},
    {"F8_E4M3", RF_DTYPE_OTHER, 1}, {"F8_E5M2", RF_DTYPE_OTHER, 1}, {"F64", RF_DTYPE_OTHER, 8},
    {"I8", RF_DTYPE_OTHER, 1},      {"U8", RF_DTYPE_OTHER, 1},      {"BOOL", RF_DTYPE_OTHER, 1},
    {"I16", RF_DTYPE_OTHER, 2},     {"U16", RF_DTYPE_OTHER, 2},     {"I32", RF_DTYPE_OTHER, 4},
    {"U32", RF_DTYPE_OTHER, 4},     {"I64", RF_DTYPE_OTHER, 8},     {"U64", RF_DTYPE_OTHER, 8},
};

static bool fail_truncated(const rf_mapping *file, uint64_t needed, rf_error *err) {
    return rf_fail(err, RF_INVALID,
                   "truncated at %zu of at least %" PRIu64 " bytes: download it again", file->size,
                   needed);
}

static bool read_header_size(const rf_mapping *file, uint64_t *size, rf_error *err) {
    if (file->size <= PREFIX_BYTES)
        return fail_truncated(file, PREFIX_BYTES + strlen("{}"), err);
    *size = 0;
    for (int i = PREFIX_BYTES - 1; i >= 0; i--)
        *size = *size << 8 | (uint8_t)file->data[i];
    if (*size == 0)
        return rf_fail(err, RF_INVALID, "starts with zeros, as an unfinished download does");
    if (*size > MAX_HEADER_BYTES || file->data[PREFIX_BYTES] != '{')
        return rf_fail(err, RF_INVALID, "not a safetensors file");
    if (PREFIX_BYTES + *size > file->size)
        return fail_truncated(file, PREFIX_BYTES + *size, err);
    return true;
}

/* Returns how many whole numbers `list` holds, or -1 if it is not a list of at most `capacity`. */
static int read_sizes(const cJSON *list, uint64_t *sizes, int capacity) {
    const double first_inexact = 0x1p53;
    if (!cJSON_IsArray(list))
        return -1;
    int count = 0;
    const cJSON *item;
    cJSON_ArrayForEach(item, list) {
        double value = item->valuedouble;
        if (count == capacity || !cJSON_IsNumber(item) || value < 0 || value >= first_inexact ||
            value != (double)(uint64_t)value)
            return -1;
        sizes[count++] = (uint64_t)value;
    }
    return count;
}

static bool read_shape(const cJSON *entry, rf_weight *tensor, rf_error *err) {
    tensor->rank = read_sizes(rf_json_get(entry, "shape"), tensor->shape, RF_MAX_RANK);
    if (tensor->rank < 0)
        return rf_fail(err, RF_INVALID, "shape must list at most %d whole numbers", RF_MAX_RANK);
    tensor->count = 1;
    for (int i = 0; i < tensor->rank; i++)
        if (__builtin_mul_overflow(tensor->count, tensor->shape[i], &tensor->count))
            return rf_fail(err, RF_INVALID, "its shape overflows 64 bits");
    return true;
}

/* Points the tensor at its bytes. Offsets count from `data_start`. */
static bool read_offsets(const cJSON *entry, const rf_mapping *file, uint64_t data_start,
                         rf_weight *tensor, rf_error *err) {
    uint64_t offsets[2];
    if (read_sizes(rf_json_get(entry, "data_offsets"), offsets, 2) != 2 || offsets[0] > offsets[1])
        return rf_fail(err, RF_INVALID, "data_offsets must be a start and an end");
    if (data_start + offsets[1] > file->size)
        return fail_truncated(file, data_start + offsets[1], err);
    tensor->data = file->data + data_start + offsets[0];
    tensor->bytes = offsets[1] - offsets[0];
    return true;
}

/* A dtype that the table lacks is no error: the network may never ask for that tensor. */
static bool read_dtype(const cJSON *entry, rf_weight *tensor, rf_error *err) {
    const char *name = cJSON_GetStringValue(rf_json_get(entry, "dtype"));
    if (!name)
        return rf_fail(err, RF_INVALID, "dtype must be a string");
    tensor->dtype = RF_DTYPE_OTHER;
    for (const dtype_row *row = dtypes; row < dtypes + RF_COUNT(dtypes); row++) {
        if (strcmp(row->name, name) != 0)
            continue;
        if (tensor->bytes % row->bytes != 0 || tensor->bytes / row->bytes != tensor->count)
            return rf_fail(err, RF_INVALID, "%" PRIu64 " bytes are not %" PRIu64 " values of %s",
                           tensor->bytes, tensor->count, name);
        tensor->dtype = row->dtype;
    }
    tensor->dtype_name = rf_strdup(name, err);
    return tensor->dtype_name != NULL;
}

static bool read_tensors(rf_shard *shard, const cJSON *header, uint64_t data_start, rf_error *err) {
    shard->tensors = rf_calloc((size_t)cJSON_GetArraySize(header), sizeof *shard->tensors, err);
    if (!shard->tensors)
        return false;
    const cJSON *entry;
    cJSON_ArrayForEach(entry, header) {
        if (strcmp(entry->string, "__metadata__") == 0)
            continue;
        rf_weight *tensor = &shard->tensors[shard->count++];
        tensor->file = shard->path;
        tensor->name = rf_strdup(entry->string, err);
        if (!tensor->name || !read_shape(entry, tensor, err) ||
            !read_offsets(entry, &shard->file, data_start, tensor, err) ||
            !read_dtype(entry, tensor, err))
            return rf_wrap(err, "tensor %s", entry->string);
    }
    return true;
}

static int compare_positions(const void *left, const void *right) {
    const rf_weight *a = left, *b = right;
    if (a->data != b->data)
        return a->data < b->data ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* Bytes to spare betray a resumed download that started over, whose tensors hold wrong values. */
static bool check_no_gaps(rf_shard *shard, uint64_t data_start, rf_error *err) {
    qsort(shard->tensors, shard->count, sizeof *shard->tensors, compare_positions);
    uint64_t end = data_start;
    for (size_t i = 0; i < shard->count; i++) {
        const rf_weight *tensor = &shard->tensors[i];
        if (tensor->data != shard->file.data + end)
            return rf_fail(err, RF_INVALID, "tensor %s overlaps another or follows a gap",
                           tensor->name);
        end += tensor->bytes;
    }
    if (end != shard->file.size)
        return rf_fail(err, RF_INVALID, "has %zu bytes, but its last tensor ends at %" PRIu64,
                       shard->file.size, end);
    return true;
}

bool rf_safetensors_read(rf_shard *shard, rf_error *err) {
    uint64_t header_size = 0;
    if (!read_header_size(&shard->file, &header_size, err))
        return false;
    cJSON *header = rf_json_parse(shard->file.data + PREFIX_BYTES, header_size, err);
    if (!header)
        return rf_wrap(err, "header");
    uint64_t data_start = PREFIX_BYTES + header_size;
    bool ok = read_tensors(shard, header, data_start, err) && check_no_gaps(shard, data_start, err);
    cJSON_Delete(header);
    return ok;
}
