/* After the magic come the version, the counts of tensors and of values, and the values, each as a
 * key, a type and its data. A string or a list starts with its length. */
#include "engine/weights/gguf_header.h"

#include "base/alloc.h"
#include "base/numbers.h"

#include <inttypes.h>

enum { TYPE_STRING = 8, TYPE_LIST = 9, MAX_NESTING = 8, MAX_VALUES = 1000000 };

/* By type; strings and lists have none. */
static const char *const element_names[] = {"U8",   "I8", "U16", "I16", "U32", "I32", "F32",
                                            "BOOL", NULL, NULL,  "U64", "I64", "F64"};

rf_cursor rf_gguf_take_string(rf_cursor *c) {
    return rf_cursor_take(c, rf_cursor_unsigned(c, 8));
}

double rf_gguf_take_number(rf_gguf_value *list, double fallback) {
    if (list->count == 0)
        return fallback;
    list->count--;
    return list->element->read(&list->items, list->element->bytes);
}

bool rf_gguf_check_whole(const rf_cursor *c, rf_error *err) {
    return !c->overrun ||
           rf_fail(err, RF_INVALID, "truncated or damaged in its GGUF header: download it again");
}

static bool read_value(rf_cursor *c, uint64_t type, int depth, rf_gguf_value *value, rf_error *err);

static bool skip_items(rf_cursor *c, const rf_gguf_value *value, int depth, rf_error *err) {
    if (value->count > c->size) /* no item is empty */
        rf_cursor_take(c, value->count);
    else if (value->kind == RF_GGUF_NUMBERS)
        rf_cursor_take(c, value->count * value->element->bytes);
    for (uint64_t i = 0; value->kind != RF_GGUF_NUMBERS && i < value->count && !c->overrun; i++) {
        if (value->kind == RF_GGUF_STRINGS)
            rf_gguf_take_string(c);
        else if (!read_value(c, TYPE_LIST, depth + 1, &(rf_gguf_value){0}, err))
            return false;
    }
    return rf_gguf_check_whole(c, err);
}

static bool read_value(rf_cursor *c, uint64_t type, int depth, rf_gguf_value *value,
                       rf_error *err) {
    value->count = 1;
    if (type == TYPE_LIST) {
        type = rf_cursor_unsigned(c, 4);
        value->count = rf_cursor_unsigned(c, 8);
    }
    if (type >= RF_COUNT(element_names) || depth > MAX_NESTING)
        return rf_fail(err, RF_INVALID, "damaged: its GGUF header has a value of no known type");
    if (element_names[type])
        value->element = rf_element_named(element_names[type]);
    else
        value->kind = type == TYPE_STRING ? RF_GGUF_STRINGS : RF_GGUF_LISTS;
    value->items = *c;
    if (!skip_items(c, value, depth, err))
        return false;
    value->items.size -= c->size;
    return true;
}

static int compare_keys(const void *a, const void *b) {
    return rf_cursor_compare(((const rf_gguf_value *)a)->key, ((const rf_gguf_value *)b)->key);
}

static bool read_values(rf_gguf_header *h, uint64_t count, rf_error *err) {
    if (count > MAX_VALUES)
        return rf_fail(err, RF_INVALID, "damaged: its GGUF header claims %" PRIu64 " values",
                       count);
    while (h->count < count) {
        if (!rf_grow(&h->values, &h->capacity, h->count + 1, sizeof *h->values, err))
            return false;
        rf_gguf_value *value = &h->values[h->count++];
        value->key = rf_gguf_take_string(&h->rest);
        if (!read_value(&h->rest, rf_cursor_unsigned(&h->rest, 4), 0, value, err))
            return false;
    }
    if (h->values)
        qsort(h->values, h->count, sizeof *h->values, compare_keys);
    return true;
}

bool rf_gguf_header_read(rf_gguf_header *header, rf_cursor file, rf_error *err) {
    *header = (rf_gguf_header){.rest = file};
    rf_cursor *c = &header->rest;
    if (!rf_cursor_skip(c, RF_GGUF_MAGIC))
        return rf_fail(err, RF_INVALID, "not a GGUF file");
    uint64_t version = rf_cursor_unsigned(c, 4);
    header->tensor_count = rf_cursor_unsigned(c, 8);
    uint64_t value_count = rf_cursor_unsigned(c, 8);
    if (!rf_gguf_check_whole(c, err))
        return false;
    if (version != 2 && version != 3)
        return rf_fail(err, RF_INVALID,
                       "GGUF version %" PRIu64 " is not read, only little-endian 2 and 3", version);
    return read_values(header, value_count, err);
}

void rf_gguf_header_free(rf_gguf_header *header) {
    free(header->values);
}

rf_gguf_value rf_gguf_find(const rf_gguf_header *header, const char *key, rf_gguf_kind kind) {
    rf_gguf_value absent = {.key = rf_cursor_of(key), .kind = kind, .items = rf_cursor_of("")};
    if (!header->values)
        return absent;
    const rf_gguf_value *found =
        bsearch(&absent, header->values, header->count, sizeof absent, compare_keys);
    return found && found->kind == kind ? *found : absent;
}
