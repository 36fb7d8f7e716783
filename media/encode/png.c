#include "media/encode/png.h"

#include "base/frame_rate.h"
#include "media/libav.h"

#include <libavutil/intreadwrite.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIGNATURE_BYTES = 8, FRAMING_BYTES = 12, RATE_SIZE = 32 };
enum { RGB = 3, TRUECOLOUR = 2, FILTER_UP = 2 };
enum { FASTEST_LEVEL = 1 }; /* prediction gains more than searching would */

/* A chunk's type, and how its data begins. */
typedef struct {
    const char *bytes;
    size_t size;
} chunk_head;

#define HEAD(text)                                                                                 \
    { (text), sizeof(text) - 1 }

static const chunk_head header_head = HEAD("IHDR"), data_head = HEAD("IDAT"),
                        end_head = HEAD("IEND");
/* The record is not compressed, and has no language. */
static const chunk_head record_head = HEAD("iTXtComment\0\0\0\0\0"),
                        rate_head = HEAD("tEXtFrame rate\0"), srgb_head = HEAD("sRGB\0"),
                        codes_head = HEAD("cICP");

static void store_row(uint8_t *to, const rf_pixel *pixels, size_t width, bool is_deep) {
    for (size_t x = 0; x < width; x++)
        for (size_t c = 0; c < RGB; c++)
            if (is_deep)
                AV_WB16(to + 2 * (x * RGB + c), pixels[x].rgb[c]);
            else
                to[x * RGB + c] = rf_pixel_byte(pixels[x].rgb[c]);
}

static void subtract(uint8_t *restrict from, const uint8_t *restrict bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        from[i] = (uint8_t)(from[i] - bytes[i]);
}

/* Each row begins with its filter, and holds its difference from the row above. */
static void filter(uint8_t *rows, size_t pitch, const rf_pixel *pixels, rf_size size,
                   bool is_deep) {
    for (size_t y = (size_t)size.height, width = (size_t)size.width; y-- > 0;) {
        uint8_t *row = rows + y * pitch;
        row[0] = FILTER_UP;
        store_row(row + 1, pixels + y * width, width, is_deep);
        if (y + 1 < (size_t)size.height)
            subtract(row + pitch + 1, row + 1, pitch - 1);
    }
}

static bool append_chunk(rf_buffer *png, chunk_head head, const void *rest, size_t size,
                         rf_error *err) {
    uint32_t crc = libdeflate_crc32(libdeflate_crc32(0, head.bytes, head.size), rest, size);
    uint8_t length[4], check[4];
    AV_WB32(length, head.size - 4 + size);
    AV_WB32(check, crc);
    return rf_buffer_append(png, length, sizeof length, err) &&
           rf_buffer_append(png, head.bytes, head.size, err) &&
           rf_buffer_append(png, rest, size, err) &&
           rf_buffer_append(png, check, sizeof check, err);
}

static bool append_notes(rf_buffer *png, const rf_png_options *o, rf_error *err) {
    rf_colour_tags tags = rf_colour_tags_complete(o->colours);
    const uint8_t rgb = 0, full_range = 1,
                  codes[] = {(uint8_t)tags.primaries, (uint8_t)tags.transfer, rgb, full_range};
    AVRational fraction = rf_libav_frame_rate(o->fps);
    char rate[RATE_SIZE];
    snprintf(rate, sizeof rate, "%d/%d", fraction.num, fraction.den);
    return (rf_colour_tags_are_srgb(tags)
                ? append_chunk(png, srgb_head, "", 0, err)
                : append_chunk(png, codes_head, codes, sizeof codes, err)) &&
           (o->fps == 0 || append_chunk(png, rate_head, rate, strlen(rate), err)) &&
           (!o->record || append_chunk(png, record_head, o->record, strlen(o->record), err));
}

static bool append_header(rf_buffer *png, rf_size size, bool is_deep, rf_error *err) {
    uint8_t header[13] = {[8] = is_deep ? 16 : 8, [9] = TRUECOLOUR};
    AV_WB32(header, size.width);
    AV_WB32(header + 4, size.height);
    return rf_buffer_append(png, "\x89PNG\r\n\x1a\n", SIGNATURE_BYTES, err) &&
           append_chunk(png, header_head, header, sizeof header, err);
}

/* libdeflate is several times as fast as the zlib of FFmpeg's encoder. */
static bool append_pixels(rf_buffer *png, const rf_pixel *pixels, rf_size size, bool is_deep,
                          rf_error *err) {
    size_t pitch = 1 + (size_t)size.width * RGB * (is_deep ? 2 : 1);
    size_t bytes = pitch * (size_t)size.height, most = libdeflate_zlib_compress_bound(NULL, bytes);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
    uint8_t *rows = rf_calloc(bytes + most, 1, err);
    bool ok = rows && rf_libav_check_made(compressor, "start a PNG", err);
    if (ok) {
        filter(rows, pitch, pixels, size, is_deep);
        size_t packed = libdeflate_zlib_compress(compressor, rows, bytes, rows + bytes, most);
        ok = append_chunk(png, data_head, rows + bytes, packed, err);
    }
    free(rows);
    libdeflate_free_compressor(compressor);
    return ok;
}

bool rf_png_encode(const rf_pixel *pixels, const rf_png_options *options, rf_buffer *png,
                   rf_error *err) {
    bool is_deep = options->fps > 0;
    return append_header(png, options->size, is_deep, err) && append_notes(png, options, err) &&
           append_pixels(png, pixels, options->size, is_deep, err) &&
           append_chunk(png, end_head, "", 0, err);
}

/* What follows the head in the first such chunk, or NULL. */
static const char *find_chunk(const char *png, size_t size, chunk_head head, size_t *rest) {
    for (size_t at = SIGNATURE_BYTES, length; at + FRAMING_BYTES <= size;
         at += FRAMING_BYTES + length) {
        length = AV_RB32(png + at);
        if (length <= size - at - FRAMING_BYTES && length + 4 > head.size &&
            memcmp(png + at + 4, head.bytes, head.size) == 0) {
            *rest = length + 4 - head.size;
            return png + at + 4 + head.size;
        }
    }
    return NULL;
}

rf_png_notes rf_png_read_notes(const char *png, size_t size) {
    rf_png_notes notes = {0};
    notes.record = find_chunk(png, size, record_head, &notes.record_size);
    size_t length;
    const char *found = find_chunk(png, size, codes_head, &length);
    if (found && length >= 2)
        notes.colours = (rf_colour_tags){(uint8_t)found[0], .transfer = (uint8_t)found[1]};
    char rate[RATE_SIZE] = "";
    found = find_chunk(png, size, rate_head, &length);
    if (found && length < sizeof rate)
        memcpy(rate, found, length);
    double fps = rf_frame_rate_parse(rate);
    notes.fps = fps > 0 ? fps : 0;
    return notes;
}
