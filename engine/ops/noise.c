#include "engine/ops/noise.h"

#include "base/numbers.h"
#include "base/parallel.h"

#include <assert.h>
#include <math.h>

enum { MIDDLE = 397, BLOCK = 16 };
enum { PART = 4096 * BLOCK, THREADS = 8 }; /* the device waits for its noise */

void rf_noise_seed(rf_noise *noise, uint64_t seed) {
    noise->state[0] = (uint32_t)seed;
    for (uint32_t i = 1; i < RF_NOISE_WORDS; i++)
        noise->state[i] = 1812433253U * (noise->state[i - 1] ^ noise->state[i - 1] >> 30) + i;
    noise->next = 0;
}

static size_t after(size_t at, size_t words) {
    return at + words < RF_NOISE_WORDS ? at + words : at + words - RF_NOISE_WORDS;
}

static uint32_t draw(uint32_t *state, size_t at) {
    uint32_t joined = (state[at] & 0x80000000U) | (state[after(at, 1)] & 0x7FFFFFFFU);
    uint32_t y = state[after(at, MIDDLE)] ^ joined >> 1 ^ (joined & 1) * 0x9908B0DFU;
    state[at] = y;
    y ^= y >> 11;
    y ^= y << 7 & 0x9D2C5680U;
    y ^= y << 15 & 0xEFC60000U;
    return y ^ y >> 18;
}

static void draw_uniform(rf_noise *noise, float *values, size_t count) {
    size_t at = noise->next;
    for (size_t i = 0; i < count; i++, at = after(at, 1))
        values[i] = (float)(draw(noise->state, at) & 0xFFFFFF) * 0x1p-24F;
    noise->next = at;
}

/* Box-Muller, pairing each of the block's first eight values with the one eight further on. */
static void make_normal(float *block) {
    for (size_t i = 0; i < BLOCK / 2; i++) {
        float radius = sqrtf(-2 * logf(1 - block[i]));
        float angle = (float)(2 * M_PI) * block[i + BLOCK / 2];
        block[i] = radius * cosf(angle);
        block[i + BLOCK / 2] = radius * sinf(angle);
    }
}

typedef struct {
    float *values;
    size_t count;
} uniform_values;

static bool make_part_normal(void *context, size_t part, rf_transfer progress, rf_error *err) {
    (void)progress, (void)err;
    const uniform_values *u = context;
    size_t end = RF_MIN((part + 1) * PART, u->count);
    for (size_t at = part * PART; at + BLOCK <= end; at += BLOCK)
        make_normal(u->values + at);
    return true;
}

void rf_noise_draw(rf_noise *noise, float *values, size_t count) {
    assert(count >= BLOCK);
    draw_uniform(noise, values, count);
    rf_parallel parts = {make_part_normal, &(uniform_values){values, count},
                         rf_ceil_div(count, PART), .threads = THREADS};
    rf_parallel_run(parts, RF_UNWATCHED, &(rf_error){0}); /* no part can fail */
    if (count % BLOCK) {
        draw_uniform(noise, values + count - BLOCK, BLOCK);
        make_normal(values + count - BLOCK);
    }
}

void rf_noise_fill(float *values, size_t count, uint64_t seed) {
    rf_noise noise;
    rf_noise_seed(&noise, seed);
    rf_noise_draw(&noise, values, count);
}
