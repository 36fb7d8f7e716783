/* UTF-8 text of unknown origin, in buffers of a fixed size. */
#ifndef RF_BASE_TEXT_H
#define RF_BASE_TEXT_H

#include <stddef.h>

/* Copies as many whole characters of `length` bytes as fit, and a NUL. A byte that is not UTF-8,
 * and a NUL, becomes '?', so that the result is always fit for JSON. */
void rf_text_clip(char *buffer, size_t size, const char *bytes, size_t length);
/* The same for a string. */
void rf_text_copy(char *buffer, size_t size, const char *text);
#define RF_TEXT_SET(array, text) rf_text_copy((array), sizeof(array), (text))

#endif
