#include "tests/support/test.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static int checks, failures;

bool rf_test_record(bool passed, const char *file, int line, const char *format, ...) {
    checks++;
    if (passed)
        return true;
    failures++;
    fprintf(stderr, "%s:%d: FAILED: ", file, line);
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    return false;
}

int rf_test_finish(void) {
    printf("%d of %d checks hold\n", checks - failures, checks);
    return checks > 0 && failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
