#include "engine/wan/network.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/json.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool read_config(rf_network *n, rf_error *err) {
    const char *slash = strrchr(n->path, '/');
    char *path = rf_is_folder(n->path) ? rf_format(err, "%s/config.json", n->path)
                                       : rf_format(err, "%.*sconfig.json",
                                                   slash ? (int)(slash - n->path) + 1 : 0, n->path);
    if (!path)
        return false;
    if (!rf_is_file(path)) {
        free(path);
        return true;
    }
    n->config_path = path;
    n->config = rf_json_read(path, RF_MIB, err);
    return n->config != NULL;
}

bool rf_network_open(rf_network *n, const char *path, rf_error *err) {
    *n = (rf_network){.path = rf_strdup(path, err)};
    n->weights = n->path ? rf_weights_open(path, err) : NULL;
    return n->weights && read_config(n, err);
}

void rf_network_close(rf_network *n) {
    rf_weights_close(n->weights);
    cJSON_Delete(n->config);
    free(n->config_path);
    free(n->path);
    free(n->used);
    *n = (rf_network){0};
}

const rf_weight *rf_network_tensor(const rf_network *n, const char *name, int rank, rf_error *err) {
    const rf_weight *w = rf_weights_find(n->weights, name);
    if (!w)
        rf_fail(err, RF_INVALID, "%s has no tensor %s", n->path, name);
    else if (w->dtype == RF_DTYPE_OTHER)
        rf_fail(err, RF_INVALID, "%s: %s is %s; only F32, F16 and BF16 weights can be read",
                w->file, name, w->dtype_name);
    else if (w->rank < rank || w->count == 0 || w->count > UINT32_MAX)
        rf_fail(err, RF_INVALID, "%s: %s cannot be %" PRIu64 " values in %d dimensions", w->file,
                name, w->count, w->rank);
    else
        return w;
    return NULL;
}

bool rf_network_matrix(const rf_network *n, const char *name, rf_matrix *m, rf_error *err) {
    const rf_weight *w = rf_network_tensor(n, name, 2, err);
    if (w)
        *m = (rf_matrix){(uint32_t)w->shape[0], (uint32_t)(w->count / w->shape[0]), w->dtype};
    return w != NULL;
}

static bool find(void *context, const char *name, uint64_t rows, uint64_t count, rf_weight *weight,
                 rf_error *err) {
    rf_network *n = context;
    const rf_weight *w = rf_network_tensor(n, name, 1, err);
    if (!w || !rf_grow(&n->used, &n->used_capacity, n->used_count + 1, sizeof(void *), err))
        return false;
    if (w->count != count)
        return rf_fail(err, RF_INVALID,
                       "%s: %s has %" PRIu64
                       " values, where the rest of the network needs %" PRIu64,
                       w->file, name, w->count, count);
    if (rows && w->shape[0] != rows)
        return rf_fail(err, RF_INVALID,
                       "%s: %s has %" PRIu64 " rows, where the rest of the network needs %" PRIu64,
                       w->file, name, w->shape[0], rows);
    n->used[n->used_count++] = w;
    *weight = *w;
    return true;
}

rf_source rf_network_source(rf_network *n) {
    return (rf_source){find, .context = n};
}

const rf_weight *rf_network_unused(const rf_network *n, const char *harmless) {
    for (size_t index = 0;; index++) {
        const rf_weight *w = rf_weights_at(n->weights, index);
        size_t at = 0;
        while (at < n->used_count && n->used[at] != w)
            at++;
        if (!w || (at == n->used_count && !strstr(w->name, harmless)))
            return w;
    }
}

bool rf_network_has(const rf_network *n, const char *format, ...) {
    char name[256];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    return rf_weights_find(n->weights, name) != NULL;
}

bool rf_network_setting(const rf_network *n, const char *key, double fallback, double *value,
                        rf_error *err) {
    const cJSON *setting = rf_json_get(n->config, key);
    *value = cJSON_IsNumber(setting) ? setting->valuedouble : fallback;
    if (!setting || cJSON_IsNull(setting) ||
        (cJSON_IsNumber(setting) && *value > 0 && *value < 1e9))
        return true;
    return rf_fail(err, RF_INVALID, "%s: %s must be a positive number", n->config_path, key);
}
