#include "base/text.h"
#include "tests/support/test.h"

int main(void) {
    char buffer[6];
    RF_TEXT_SET(buffer, "fox");
    EXPECT_TEXT(buffer, "fox");
    RF_TEXT_SET(buffer, "foxtrot");
    EXPECT_TEXT(buffer, "foxtr");
    RF_TEXT_SET(buffer, "狐狸");
    EXPECT_TEXT(buffer, "狐");
    rf_text_clip(buffer, sizeof buffer, "x\xff\0y\xe7", 5);
    EXPECT_TEXT(buffer, "x??y?");
    return rf_test_finish();
}
