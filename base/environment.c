#include "base/environment.h"

#include <stdlib.h>

const char *rf_env_text(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

bool rf_env_count(const char *name, const char *fallback, int most, int *value, rf_error *err) {
    const char *text = rf_env_text(name, fallback);
    char *end;
    long number = strtol(text, &end, 10);
    if (*end != '\0' || number < 1 || number > most)
        return rf_fail(err, RF_INVALID, "%s is \"%s\", must be 1 to %d", name, text, most);
    *value = (int)number;
    return true;
}
