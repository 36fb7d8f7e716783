#include "scheduler/api/assets.h"

#include "base/numbers.h"
#include "scheduler/api/call.h"

#include <string.h>

#define ASSET(path, file, bytes)                                                                   \
    { path, file, bytes, sizeof(bytes) - 1 }

static const struct {
    const char *path, *file, *data;
    size_t size;
} assets[] = {
#include "scheduler/api/asset_rows.h"
};

static const char *type_of(const char *file) {
    static const struct {
        const char *ending, *type;
    } types[] = {
        {".html", "text/html; charset=utf-8"}, {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},   {".svg", "image/svg+xml"},
        {".json", "application/json"},         {".yaml", "application/yaml"},
    };
    for (size_t i = 0; i < RF_COUNT(types); i++)
        if (strcmp(strrchr(file, '.'), types[i].ending) == 0)
            return types[i].type;
    return "application/octet-stream";
}

bool rf_assets_serve(rf_http_call *http) {
    for (size_t i = 0; rf_http_only_reads(http) && i < RF_COUNT(assets); i++) {
        if (strcmp(http->path, assets[i].path) == 0) {
            rf_http_reply(http, RF_API_OK, type_of(assets[i].file), assets[i].data, assets[i].size);
            return true;
        }
    }
    return false;
}
