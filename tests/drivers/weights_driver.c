/* Lists the tensors at each path for tests/formats, as one line of JSON a path: an object of the
 * tensors by name, or the string that says why it was refused. */
#include "base/numbers.h"
#include "engine/weights/weights.h"

#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHOWN_BYTES = 1024 };

static void describe(const rf_weight *tensor, cJSON *out) {
    cJSON_AddStringToObject(out, "type", tensor->dtype_name);
    if (tensor->dtype != RF_DTYPE_OTHER)
        cJSON_AddStringToObject(out, "dtype", rf_dtypes[tensor->dtype].name);
    cJSON *shape = cJSON_AddArrayToObject(out, "shape");
    for (int i = 0; i < tensor->rank; i++)
        cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)tensor->shape[i]));
    cJSON_AddNumberToObject(out, "bytes", (double)tensor->bytes);

    char hex[2 * SHOWN_BYTES + 1] = "";
    for (size_t i = 0; i < RF_MIN(tensor->bytes, SHOWN_BYTES); i++)
        snprintf(hex + 2 * i, sizeof "ff", "%02x", ((const uint8_t *)tensor->data)[i]);
    cJSON_AddStringToObject(out, "start", hex);

    if (tensor->scale)
        cJSON_AddStringToObject(out, "scale", tensor->scale->name);
    double value;
    if (rf_weight_scalar(tensor, &value, &(rf_error){0}))
        cJSON_AddNumberToObject(out, "value", value);
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        rf_error err = {0};
        rf_weights *w = rf_weights_open(argv[i], &err);
        cJSON *out = w ? cJSON_CreateObject() : cJSON_CreateString(err.message);
        const rf_weight *tensor;
        for (size_t t = 0; w && (tensor = rf_weights_at(w, t)); t++)
            describe(tensor, cJSON_AddObjectToObject(out, tensor->name));
        char *line = cJSON_PrintUnformatted(out);
        puts(line);
        free(line);
        cJSON_Delete(out);
        rf_weights_close(w);
    }
    return EXIT_SUCCESS;
}
