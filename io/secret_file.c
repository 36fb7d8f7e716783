#include "io/secret_file.h"

#include "base/environment.h"
#include "base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_BYTES = 65536 };

char *rf_secret_file_read(const char *variable, rf_error *err) {
    const char *path = rf_env_text(variable, "");
    if (access(path, R_OK) != 0) {
        rf_fail(err, RF_FATAL, "cannot read the file that %s names: %s", variable, strerror(errno));
        return NULL;
    }
    size_t size;
    char *text = rf_file_read(path, MAX_BYTES, &size, err);
    if (!text) {
        err->kind = RF_FATAL;
        rf_wrap(err, "%s", variable);
        return NULL;
    }
    size_t length = strcspn(text, "\r\n");
    if (length > 0 && length + strspn(text + length, "\r\n") == size) {
        text[length] = '\0';
        return text;
    }
    free(text);
    rf_fail(err, RF_FATAL, "the file that %s names must hold one line", variable);
    return NULL;
}
