#include "engine/sample/noise.h"

#include <assert.h>
#include <math.h>

enum { STATE_WORDS = 624, MIDDLE = 397, BLOCK = 16 };

/* The Mersenne Twister, MT19937. */
typedef struct {
    uint32_t state[STATE_WORDS];
    size_t next;
} twister;

static void seed_twister(twister *t, uint32_t seed) {
    t->state[0] = seed;
    for (uint32_t i = 1; i < STATE_WORDS; i++)
        t->state[i] = 1812433253U * (t->state[i - 1] ^ t->state[i - 1] >> 30) + i;
    t->next = 0;
}

static uint32_t draw(twister *t) {
    size_t at = t->next;
    t->next = (at + 1) % STATE_WORDS;
    uint32_t joined = (t->state[at] & 0x80000000U) | (t->state[t->next] & 0x7FFFFFFFU);
    uint32_t y = t->state[(at + MIDDLE) % STATE_WORDS] ^ joined >> 1 ^ (joined & 1) * 0x9908B0DFU;
    t->state[at] = y;
    y ^= y >> 11;
    y ^= y << 7 & 0x9D2C5680U;
    y ^= y << 15 & 0xEFC60000U;
    return y ^ y >> 18;
}

static void draw_uniform(twister *t, float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(draw(t) & 0xFFFFFF) * 0x1p-24F;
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

void rf_noise_fill(float *values, size_t count, uint64_t seed) {
    assert(count >= BLOCK);
    twister t;
    seed_twister(&t, (uint32_t)seed);
    draw_uniform(&t, values, count);
    for (size_t at = 0; at + BLOCK <= count; at += BLOCK)
        make_normal(values + at);
    if (count % BLOCK) {
        draw_uniform(&t, values + count - BLOCK, BLOCK);
        make_normal(values + count - BLOCK);
    }
}
