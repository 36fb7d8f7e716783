/* Assertions for C tests. A failed one prints where and why, and the test goes on. */
#ifndef RF_TESTS_SUPPORT_TEST_H
#define RF_TESTS_SUPPORT_TEST_H

#include "base/error.h"

#include <string.h>

/* Counts one check, and prints the message if it failed. Returns `passed`. */
bool rf_test_record(bool passed, const char *file, int line, const char *format, ...)
    RF_PRINTF(4, 5);
/* Prints the totals. The result is main's: a failure if a check failed, or none ran. */
int rf_test_finish(void);

#define EXPECT_THAT(condition, ...) rf_test_record((condition), __FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) EXPECT_THAT((condition), "%s", #condition)
#define EXPECT_TEXT(got, want)                                                                     \
    EXPECT_THAT(strcmp((got), (want)) == 0, "got \"%s\", want \"%s\"", (got), (want))
/* `call` fills the rf_error `err` if it fails. */
#define EXPECT_OK(call, err) EXPECT_THAT((call), "%s: %s", #call, (err).message)
#define EXPECT_ERROR(call, err, cause)                                                             \
    EXPECT_THAT(!(call) && strstr((err).message, (cause)), "%s: want \"%s\", got \"%s\"", #call,   \
                (cause), (err).message)

#endif
