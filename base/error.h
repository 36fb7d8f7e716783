/* The one way to fail: return false or NULL, and fill the last argument. */
#ifndef RF_BASE_ERROR_H
#define RF_BASE_ERROR_H

#include <stdbool.h>

#define RF_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* What the handler should do about it. */
typedef enum {
    RF_INVALID = 1, /* the input is at fault: reject it */
    RF_TRANSIENT,   /* the same call may succeed later: retry */
    RF_FATAL,       /* this process cannot go on: exit */
    RF_STOPPED,     /* the caller's own callback asked to stop */
} rf_error_kind;

typedef struct {
    rf_error_kind kind;
    char message[1024]; /* one line of UTF-8 */
} rf_error;

void rf_error_set(rf_error *err, rf_error_kind kind, const char *format, ...) RF_PRINTF(3, 4);
void rf_error_prefix(rf_error *err, const char *format, ...) RF_PRINTF(2, 3);

/* Lets callers ignore the result, and static analysis see it through a variadic call. */
static inline bool rf_false(void) {
    return false;
}

/* rf_fail(err, kind, format, ...) states the cause. Returns false. */
#define rf_fail(...) (rf_error_set(__VA_ARGS__), rf_false())
/* rf_wrap(err, format, ...) puts "context: " before the cause and keeps its kind. Returns false. */
#define rf_wrap(...) (rf_error_prefix(__VA_ARGS__), rf_false())

#endif
