#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/batch/forms.h"

#include <iconv.h>
#include <string.h>
#include <utf8proc.h>

#define WESTERN "Windows-1252"
#define ADVICE "save it as UTF-8 (in Excel, \"CSV UTF-8\"), or name its encoding with --encoding"
#define BYTES(literal) (literal), sizeof(literal) - 1

enum { MOST_UTF8_PER_BYTE = 4, END_OF_DOS_FILE = 0x1A };

typedef struct {
    const char *bytes;
    size_t size;
    const char *meaning; /* NULL ends a table */
} signature;

static const signature marks[] = {
    {BYTES("\xEF\xBB\xBF"), "UTF-8"}, {BYTES("\xFF\xFE\0\0"), "UTF-32LE"},
    {BYTES("\xFF\xFE"), "UTF-16LE"},  {BYTES("\0\0\xFE\xFF"), "UTF-32BE"},
    {BYTES("\xFE\xFF"), "UTF-16BE"},  {0},
};

static const signature strangers[] = {
    {BYTES("PK\3\4"), "a workbook (.xlsx, .ods, .numbers) or another zip archive: save the sheet "
                      "as CSV"},
    {BYTES("\xD0\xCF\x11\xE0"), "an .xls workbook or another Office file: save the sheet as CSV"},
    {BYTES("{\\rtf"), "rich text (.rtf): save it as plain text"},
    {BYTES("%PDF-"), "a PDF: save the sheet as CSV"},
    {BYTES("\x1F\x8B"), "compressed with gzip: unpack it"},
    {BYTES("\x89PNG"), "an image: give it with --image"},
    {BYTES("\xFF\xD8\xFF"), "an image: give it with --image"},
    {0},
};

static const char *recognize(const signature *known, const char *bytes, size_t size) {
    while (known->meaning && (size < known->size || memcmp(bytes, known->bytes, known->size) != 0))
        known++;
    return known->meaning;
}

/* Text has no NUL, but in UTF-16 each comma, space and line end has one for its high byte. */
static const char *guess_utf16(const char *bytes, size_t size) {
    size_t nuls[2] = {0};
    for (size_t i = 0; i < size; i++)
        nuls[i % 2] += bytes[i] == '\0';
    if (size % 2 || RF_MAX(nuls[0], nuls[1]) <= size / 32)
        return NULL;
    return nuls[1] > nuls[0] ? "UTF-16LE" : "UTF-16BE";
}

/* Western words are mostly ASCII. Those of other scripts are not, and neither is UTF-8 that has a
 * stray byte in it. */
static bool may_be_western(const char *bytes, size_t size) {
    const utf8proc_uint8_t *at = (const utf8proc_uint8_t *)bytes, *end = at + size;
    for (int run = 0; at < end; at++) {
        utf8proc_int32_t c;
        run = *at < 0x80 ? 0 : run + 1;
        if (!*at || run > 3 || (run && utf8proc_iterate(at, end - at, &c) > 0))
            return false;
    }
    return true;
}

/* To "\n", without byte-order marks, which files that were joined have at the start of any line. */
static void tidy_lines(char *text, size_t size) {
    char *out = text;
    for (const char *in = text; in < text + size; in++) {
        if ((out == text || out[-1] == '\n') && strncmp(in, marks[0].bytes, marks[0].size) == 0)
            in += marks[0].size - 1;
        else if (*in != '\r')
            *out++ = *in;
        else if (in[1] != '\n')
            *out++ = '\n';
    }
    out -= out > text && out[-1] == END_OF_DOS_FILE;
    *out = '\0';
}

static char *convert(const char *encoding, const char *bytes, size_t size, rf_error *err) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        rf_fail(err, RF_INVALID, "this system has no encoding %s; `iconv -l` lists them", encoding);
        return NULL;
    }
    size_t room = size * MOST_UTF8_PER_BYTE;
    char *text = rf_calloc(room + 1, 1, err), *in = (char *)bytes, *out = text;
    bool is_whole = text && iconv(converter, &in, &size, &out, &room) != (size_t)-1 &&
                    iconv(converter, NULL, NULL, &out, &room) != (size_t)-1;
    iconv_close(converter);
    if (!text)
        return NULL;
    bool has_nul = text + strlen(text) < out;
    tidy_lines(text, strlen(text));
    if (is_whole && !has_nul && rf_text_is_utf8(text))
        return text;
    rf_fail(err, RF_INVALID, "line %d is not text in %s: " ADVICE,
            rf_batch_line_of(text, text + strlen(text)), encoding);
    free(text);
    return NULL;
}

/* Shows the first word that could have been another in another encoding. */
static void tell_guess(const rf_batch_reader *reader, const char *text) {
    const char *odd = text;
    while (*odd && (unsigned char)*odd < 0x80)
        odd++;
    while (odd > text && !strchr(" ,;\t\n\"", odd[-1]))
        odd--;
    rf_batch_tell(reader, RF_LOG_WARNING, rf_batch_line_of(text, odd),
                  "this is not UTF-8, so it is read as " WESTERN "; if \"%.*s\" is wrong, " ADVICE,
                  (int)RF_MIN(strcspn(odd, " ,;\t\n\""), 40), odd);
}

char *rf_batch_decode(const rf_batch_reader *reader, const char *bytes, size_t size,
                      rf_error *err) {
    const char *stranger = recognize(strangers, bytes, size);
    if (stranger) {
        rf_fail(err, RF_INVALID, "it is %s", stranger);
        return NULL;
    }
    const char *encoding = recognize(marks, bytes, size);
    if (!encoding)
        encoding = reader->encoding ? reader->encoding : guess_utf16(bytes, size);
    char *text = convert(encoding ? encoding : "UTF-8", bytes, size, err);
    if (text || encoding || !may_be_western(bytes, size))
        return text;
    text = convert(WESTERN, bytes, size, err);
    if (text)
        tell_guess(reader, text);
    return text;
}
