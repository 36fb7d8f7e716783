#include "base/json.h"
#include "base/numbers.h"
#include "tests/support/test.h"

/* Each is something that cJSON alone would accept, or misread. */
static const struct {
    const char *text, *cause;
} refused[] = {
    {" \n", "it is empty"},
    {"{} junk", "more text after the value"},
    {"{\"a\": }", "a syntax error at byte 7"},
    {"{\"b\": {\"a\": 1, \"c\": 2, \"a\": 3}}", "\"a\" appears twice"},
    {"{\"cfg\": 1e999}", "cfg is out of range"},
    {"\"a\\u0000b\"", "a NUL character"},
    {"\"a\\uZZZZb\"", "without four hex digits"},
    {"\"two\nlines\"", "a raw control character"},
    {"\"caf\xE9\"", "not UTF-8"},
    {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]", "nesting too deep"},
};

int main(void) {
    rf_error err = {0};
    for (size_t i = 0; i < RF_COUNT(refused); i++)
        EXPECT_ERROR(rf_json_parse(refused[i].text, strlen(refused[i].text), &err), err,
                     refused[i].cause);

    static const char accepted[] = "\xEF\xBB\xBF{\"A\": \"\\\\u0000 [\", \"a\": 2}\r\nunread";
    cJSON *root = rf_json_parse(accepted, strlen(accepted) - strlen("unread"), &err);
    if (EXPECT_OK(root != NULL, err)) {
        EXPECT_TEXT(rf_json_get(root, "A")->valuestring, "\\u0000 [");
        EXPECT(rf_json_get(root, "a")->valueint == 2);
    }
    cJSON_Delete(root);
    return rf_test_finish();
}
