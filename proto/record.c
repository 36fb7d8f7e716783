#include "proto/record.h"

#include "base/alloc.h"
#include "base/json.h"
#include "proto/value.h"

#include <stdlib.h>
#include <string.h>

static bool out_of_memory(rf_error *err) {
    return rf_fail(err, RF_TRANSIENT, "out of host memory for JSON");
}

static const cJSON *present(const cJSON *object, const char *name) {
    const cJSON *value = rf_json_get(object, name);
    return cJSON_IsNull(value) ? NULL : value;
}

static size_t item_offset(const rf_field *list, size_t index) {
    return index * (list->item_size ? list->item_size : list->size / list->count);
}

static bool read_whole(const rf_field *fields, const cJSON *object, void *record, rf_error *err) {
    if (!cJSON_IsObject(object))
        return rf_fail(err, RF_INVALID, "it is no JSON object");
    for (const rf_field *field = fields; field->name; field++)
        if (!field->optional && !present(object, field->name))
            return rf_fail(err, RF_INVALID, "%s is missing", field->name);
    return rf_fields_overlay(fields, object, record, err);
}

static size_t length_of(const rf_field *list, const char *record) {
    return list->optional ? *(const size_t *)(record + list->length_offset) : list->count;
}

static bool read_list(const rf_field *field, const cJSON *list, char *record, rf_error *err) {
    size_t length = (size_t)cJSON_GetArraySize(list);
    if (!cJSON_IsArray(list) || (field->optional ? length > field->count : length != field->count))
        return rf_fail(err, RF_INVALID, "it is no list of %s%zu", field->optional ? "up to " : "",
                       field->count);
    char *place = record + field->offset;
    if (field->item_size) {
        char *items = rf_calloc(length, field->item_size, err);
        if (!items)
            return false;
        free(*(char **)place);
        place = *(char **)place = items;
    }
    if (field->optional)
        *(size_t *)(record + field->length_offset) = length;
    size_t index = 0;
    const cJSON *item;
    cJSON_ArrayForEach(item, list)
        if (!read_whole(field->fields, item, place + item_offset(field, index++), err))
            return false;
    return true;
}

static bool read_field(const rf_field *field, const cJSON *value, char *record, rf_error *err) {
    void *place = record + field->offset;
    if (!field->fields)
        return rf_value_read(field, value, place, err);
    bool ok = field->type == RF_FIELD_LIST ? read_list(field, value, record, err)
                                           : read_whole(field->fields, value, place, err);
    return ok || rf_wrap(err, "%s", field->name);
}

bool rf_fields_overlay(const rf_field *fields, const cJSON *object, void *record, rf_error *err) {
    for (const rf_field *field = fields; field->name; field++) {
        const cJSON *value = present(object, field->name);
        if (value && !read_field(field, value, record, err))
            return false;
    }
    return true;
}

static bool write_list(const rf_field *field, const char *record, cJSON *list, rf_error *err) {
    const char *place = record + field->offset;
    if (field->item_size)
        place = *(char *const *)place;
    for (size_t i = 0; i < length_of(field, record); i++) {
        cJSON *item = cJSON_CreateObject();
        if (!cJSON_AddItemToArray(list, item))
            return out_of_memory(err);
        if (!rf_fields_write(field->fields, place + item_offset(field, i), NULL, item, err))
            return false;
    }
    return true;
}

static bool write_field(const rf_field *field, const char *record, cJSON *object, rf_error *err) {
    const void *place = record + field->offset;
    cJSON *value = field->type == RF_FIELD_LIST     ? cJSON_CreateArray()
                   : field->type == RF_FIELD_RECORD ? cJSON_CreateObject()
                                                    : rf_value_write(field, place);
    if (!cJSON_AddItemToObjectCS(object, field->name, value))
        return out_of_memory(err);
    if (field->type == RF_FIELD_LIST)
        return write_list(field, record, value, err);
    return !field->fields || rf_fields_write(field->fields, place, NULL, value, err);
}

static bool is_zeroed(const char *bytes, size_t size) {
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static bool is_empty(const rf_field *field, const char *record) {
    if (field->type == RF_FIELD_RECORD)
        return is_zeroed(record + field->offset, field->size);
    return field->type == RF_FIELD_LIST ? length_of(field, record) == 0
                                        : rf_value_is_empty(field, record + field->offset);
}

bool rf_fields_write(const rf_field *fields, const void *record, const cJSON *only, cJSON *object,
                     rf_error *err) {
    for (const rf_field *field = fields; field->name; field++) {
        if ((only && !present(only, field->name)) || (field->optional && is_empty(field, record)))
            continue;
        if (!write_field(field, record, object, err))
            return false;
    }
    return true;
}

void rf_fields_free(const rf_field *fields, void *record) {
    for (const rf_field *field = fields; field->name; field++) {
        void *place = (char *)record + field->offset;
        if (field->item_size)
            *(size_t *)((char *)record + field->length_offset) = 0;
        if (field->type == RF_FIELD_STRING || field->item_size) {
            free(*(char **)place);
            *(char **)place = NULL;
        } else if (field->type == RF_FIELD_RECORD) {
            rf_fields_free(field->fields, place);
        } else {
            for (size_t i = 0; i < field->count; i++)
                rf_fields_free(field->fields, (char *)place + item_offset(field, i));
        }
    }
}

const rf_field *rf_fields_find(const rf_field *fields, const char *name) {
    for (const rf_field *field = fields; field->name; field++)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

static bool check_version(const rf_format_spec *format, const cJSON *object, rf_error *err) {
    const cJSON *version = rf_json_get(object, "version");
    if (!cJSON_IsNumber(version))
        return rf_fail(err, RF_INVALID, "version is missing");
    return version->valuedouble == format->version ||
           rf_fail(err, RF_INVALID, "its version is %g, and this program reads version %d",
                   version->valuedouble, format->version);
}

bool rf_record_decode(const rf_format_spec *format, const char *text, size_t size, void *record,
                      rf_error *err) {
    cJSON *object = rf_json_parse(text, size, err);
    bool ok = object && check_version(format, object, err) &&
              read_whole(format->fields, object, record, err);
    cJSON_Delete(object);
    if (ok)
        return true;
    rf_fields_free(format->fields, record);
    return rf_wrap(err, "unreadable %s", format->name);
}

cJSON *rf_record_json(const rf_format_spec *format, const void *record, rf_error *err) {
    cJSON *object = cJSON_CreateObject();
    if (!cJSON_AddNumberToObject(object, "version", format->version))
        out_of_memory(err);
    else if (rf_fields_write(format->fields, record, NULL, object, err))
        return object;
    cJSON_Delete(object);
    return NULL;
}

char *rf_record_encode(const rf_format_spec *format, const void *record, rf_error *err) {
    cJSON *object = rf_record_json(format, record, err);
    if (!object)
        return NULL;
    char *text = cJSON_PrintUnformatted(object);
    if (!text)
        out_of_memory(err);
    cJSON_Delete(object);
    return text;
}
