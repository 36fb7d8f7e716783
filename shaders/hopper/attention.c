/* attention, on Hopper's warpgroup products. Contract: shaders/attention.glsl.
 * Data:     queries and softmax weights are left operands, in registers. Keys and values take turns
 *           in the ring. In bf16, v is a plain operand, which the product transposes. With
 *           EIGHT_BIT, all three are as quantize_heads.comp and quantize_values.comp leave them.
 * Tiling:   64 queries of one head per warpgroup, KEYS keys per step. A warpgroup weighs one step's
 *           scores while the values of the step before are multiplied.
 * Softmax:  most steps neither look for the maximum nor rescale. Only one whose weights come out
 *           too large is done again. The last keys go first, so that the loop needs no mask.
 * Requires: a HEAD of 128, or in bf16 of 64; a bias exactly if BIAS. */
enum { PANELS = HEAD / (EIGHT_BIT ? 64 : 32), PANEL_BYTES = EIGHT_BIT ? 4096 : 2048 };
/* The keys' scales follow their tile. */
enum { TILE_BYTES = PANELS * PANEL_BYTES, SLOT_BYTES = TILE_BYTES + 512 };
enum { FETCHERS = PANELS, FETCHING_REGISTERS = 32, READERS = 4 * GROUPS };

#include "shaders/hopper/ring.h"
#include "shaders/hopper/wgmma.h"

typedef struct {
    uint32_t first_tile, redo;
    uint32_t queries, keys, q_stride, k_stride, v_stride;
    float scale, last_key_bias;
    uint32_t heads;
    uint32_t unused_values[6];
    uint64_t result, q, k, v, bias, v_statistics, unused_addresses[2];
    uint32_t unused_constants[14];
    uint32_t end_tile;
} attention;

_Static_assert(sizeof(attention) == sizeof(rf_ptx_arguments), "the host's layout");

/* A maximum is given a weight of 2^lift. It is looked for again once a lane's weights of one step
 * add up to more than `limit`, which in 8 bits is the top of e4m3's range. */
#if EIGHT_BIT
#define KEYS 64
#define SCORE_TYPES INT8
#define VALUE_TYPES E4M3
#define USE "+r"
#define REPLACE "=r"
typedef int32_t score;
static const float lift = 4.5F, limit = 448;
#else
#define KEYS 32
#define SCORE_TYPES BF16
#define VALUE_TYPES BF16_TRANSPOSED
#define USE "+f"
#define REPLACE "=f"
typedef float score;
static const float lift = 0, limit = 65536;
#endif

enum {
    TILE_ROWS = 64 * GROUPS,
    SCORES = KEYS / 2,                /* per step and lane */
    SCALE_BYTES = EIGHT_BIT ? 16 : 0, /* per fetcher */
};

static const float never = -1e30F;

INLINE uint64_t scale_address(const attention *p, uint64_t operand, uint32_t stride, uint32_t head,
                              uint32_t row) {
    return row_address(operand, stride, p->heads * PANELS, 0) + 4UL * (head * stride + row);
}

INLINE uint32_t last_step_key(const attention *p) {
    return (p->keys - 1) / KEYS * KEYS;
}

/* Each fetcher copies one panel of every slot. These are its addresses for key 0. */
typedef struct {
    ring_position ring;
    uint32_t panel;
    uint64_t k, k_scales, v;
} fetcher;

/* Rows past the last key keep what the slot held, which is finite. */
INLINE void fetch_step(const attention *p, fetcher *f, uint32_t key, uint32_t count) {
    uint32_t bytes = count * ROW_BYTES, offset = f->panel * PANEL_BYTES;
    uint32_t slot = ring_reserve(&f->ring, bytes + SCALE_BYTES);
    ring_copy(slot, offset, f->k + (uint64_t)key * ROW_BYTES, bytes);
    if (EIGHT_BIT) {
        ring_copy(slot, TILE_BYTES + f->panel * SCALE_BYTES, f->k_scales + 4UL * key, SCALE_BYTES);
        bytes = PANEL_BYTES;
    }
    uint64_t bytes_per_key = EIGHT_BIT ? p->v_stride : ROW_BYTES;
    ring_copy(ring_reserve(&f->ring, bytes), offset, f->v + key * bytes_per_key, bytes);
}

INLINE void fetch(const attention *p, uint32_t panel) {
    fetcher f = {.panel = panel};
    ROLLED for (uint32_t tile = p->first_tile + BLOCK; tile < p->end_tile; tile += BLOCKS) {
        uint32_t head = tile / ceil_div(p->queries, TILE_ROWS);
        f.k = row_address(p->k, p->k_stride, head * PANELS + panel, 0);
        f.k_scales = scale_address(p, p->k, p->k_stride, head, panel * SCALE_BYTES / 4);
        f.v = EIGHT_BIT ? row_address(p->v, 0, 0, head * HEAD + panel * HEAD / PANELS)
                        : row_address(p->v, p->v_stride, head * PANELS + panel, 0);
        fetch_step(p, &f, last_step_key(p), p->keys - last_step_key(p));
        ROLLED for (uint32_t key = 0; key < last_step_key(p); key += KEYS)
            fetch_step(p, &f, key, KEYS);
    }
}

/* A lane's part of its two rows. Element i of the scores and of the sums is of row i / 2 % 2. */
typedef struct {
    uvec4 queries[2 * PANELS];
    float query_scale[2];
    uint64_t biases[2]; /* of key 0 */
    float top[2], total[2];
    float sums[HEAD / 2];
} rows;

INLINE void load_queries(const attention *p, rows *r, uint32_t head, uint32_t first_query) {
    UNROLLED(row, 2) {
        uint32_t query = least(first_query + 8 * row, p->queries - 1);
        UNROLLED(i, 4 * PANELS) {
            r->queries[i / 2][i % 2 * 2 + row] =
                GLOBAL(uint32_t, row_address(p->q, p->q_stride, head * PANELS + i / 4, query) +
                                     swizzled(query, i % 4 * 16 + PLACE * 4));
        }
        uint32_t pitch = ceil_div(p->queries + p->keys - 1, 4) * 4;
        r->biases[row] = p->bias + 4UL * (head * pitch + p->queries - 1 - query);
        r->query_scale[row] = p->scale * log2_e;
        if (EIGHT_BIT)
            r->query_scale[row] *= GLOBAL(float, scale_address(p, p->q, p->q_stride, head, query));
    }
}

/* Returns the scale of the lane's keys. */
INLINE float start_scores(score *scores, const rows *r, uint32_t slot) {
    uint64_t keys = right_operand(slot_address(slot), 0);
    float scale = EIGHT_BIT ? SHARED(float, slot_address(slot) + TILE_BYTES + 8 * PLACE) : 1;
    begin_batch();
    MULTIPLY(KEYS, SCORE_TYPES, REPLACE, scores, r->queries[0], keys, false);
    UNROLLED(i, 2 * PANELS) {
        if (i)
            MULTIPLY(KEYS, SCORE_TYPES, USE, scores, r->queries[i],
                     keys + (i / 2 * PANEL_BYTES + i % 2 * 32) / 16, true);
    }
    end_batch();
    return scale;
}

INLINE void start_values(rows *r, const uvec4 *weights, uint32_t slot) {
    uint64_t values = right_operand(slot_address(slot), EIGHT_BIT ? 0 : PANEL_BYTES);
    const uint64_t step = (EIGHT_BIT ? 32 : 16 * ROW_BYTES) / 16;
    begin_batch();
    UNROLLED(i, 2)
        MULTIPLY(HEAD, VALUE_TYPES, "+f", r->sums, weights[i], values + i * step, true);
    end_batch();
}

INLINE float from_lane(float x, int distance) {
    return __nvvm_shfl_sync_bfly_f32(~0U, x, distance, 31);
}

INLINE float quad_max(float x) {
    x = __builtin_fmaxf(x, from_lane(x, 1));
    return __builtin_fmaxf(x, from_lane(x, 2));
}

INLINE uint32_t pack_e4m3(float a, float b, float c, float d) {
    uint32_t word;
    __asm__("{ .reg .b16 low, high;\n"
            "cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;\n"
            "cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;\n"
            "mov.b32 %0, {low, high}; }"
            : "=r"(word)
            : "f"(a), "f"(b), "f"(c), "f"(d));
    return word;
}

/* Sums lie in the lanes as a left operand does. In 8 bits, v's keys are reordered to suit. */
INLINE void weigh(uvec4 *weights, float *totals, const float *exponents) {
    float w[SCORES];
    UNROLLED(i, SCORES) {
        w[i] = power_of_two(exponents[i]);
        totals[i / 2 % 2] = i < 4 && i % 2 == 0 ? w[i] : totals[i / 2 % 2] + w[i];
    }
    UNROLLED(i, 8) {
        uint32_t at = EIGHT_BIT ? i / 2 * 8 + i % 2 * 2 : 2 * i;
        weights[i / 4][i % 4] = EIGHT_BIT ? pack_e4m3(w[at], w[at + 1], w[at + 4], w[at + 5])
                                          : pack_bf16(w[at], w[at + 1]);
    }
}

/* Moves each row's top to suit these exponents. They count from it, but with a bias from 0: a mask
 * can put the top so low that the scores would be lost beside it. No product may be running. */
INLINE void weigh_with_care(rows *r, uvec4 *weights, float *totals, float *exponents, bool first) {
    float shift[2], fade[2];
    UNROLLED(row, 2) {
        float old_top = BIAS ? r->top[row] : 0, peak = first ? never : old_top + lift;
        UNROLLED(i, SCORES / 2)
            peak = __builtin_fmaxf(peak, exponents[i / 2 * 4 + 2 * row + i % 2]);
        shift[row] = quad_max(peak) - lift;
        fade[row] = power_of_two(old_top - shift[row]);
        r->top[row] = BIAS ? shift[row] : r->top[row] + shift[row];
    }
    if (!first) {
        UNROLLED(row, 2)
            r->total[row] *= fade[row];
        UNROLLED(i, HEAD / 2)
            r->sums[i] *= fade[i / 2 % 2];
    }
    UNROLLED(i, SCORES)
        exponents[i] -= shift[i / 2 % 2];
    weigh(weights, totals, exponents);
}

/* Of score i of a step. */
INLINE uint32_t key_of(uint32_t first_key, uint32_t i) {
    return first_key + i / 4 * 8 + 2 * PLACE + i % 2;
}

INLINE float biased(const rows *r, float exponent, uint32_t i, uint32_t key) {
    return BIAS ? exponent + log2_e * GLOBAL(float, r->biases[i / 2 % 2] + 4UL * key) : exponent;
}

INLINE void take_last_keys(const attention *p, ring_position *ring, rows *r, uvec4 *weights) {
    score scores[SCORES];
    uint32_t keys = ring_acquire(ring);
    float key_scale = start_scores(scores, r, keys), exponents[SCORES];
    AWAIT(0, KEYS, USE, scores);
    ring_release(keys);
    UNROLLED(i, SCORES) {
        uint32_t key = key_of(last_step_key(p), i);
        float value = (float)scores[i] * (r->query_scale[i / 2 % 2] * key_scale);
        value = biased(r, value, i, least(key, p->keys - 1));
        exponents[i] = key >= p->keys ? never : value + (key == p->keys - 1 ? p->last_key_bias : 0);
    }
    weigh_with_care(r, weights, r->total, exponents, true);
}

INLINE bool weigh_within_limit(uvec4 *weights, float *totals, const float *exponents) {
    weigh(weights, totals, exponents);
    UNROLLED(i, 2) /* or the compiler would pack them only after the next wait */
        __asm__ volatile(""
                         : "+r"(weights[i].x), "+r"(weights[i].y), "+r"(weights[i].z),
                           "+r"(weights[i].w));
    return !__nvvm_vote_any_sync(~0U, __builtin_fmaxf(totals[0], totals[1]) > limit);
}

/* Makes this step's weights, while the values of the step before are multiplied by theirs. */
INLINE void take_step(ring_position *ring, rows *r, uint32_t first_key, const uvec4 *earlier,
                      uvec4 *weights) {
    score scores[SCORES];
    uint32_t values = ring_acquire(ring), keys = ring_acquire(ring);
    float key_scale = start_scores(scores, r, keys);
    start_values(r, earlier, values);
    AWAIT(1, KEYS, USE, scores);
    ring_release(keys);

    float scale[2] = {r->query_scale[0] * key_scale, r->query_scale[1] * key_scale};
    float exponents[SCORES], totals[2];
    UNROLLED(i, SCORES)
        exponents[i] =
            biased(r, (float)scores[i] * scale[i / 2 % 2] - (BIAS ? 0 : r->top[i / 2 % 2]), i,
                   key_of(first_key, i));
    if (BIAS || __builtin_expect(!weigh_within_limit(weights, totals, exponents), false)) {
        AWAIT(0, HEAD, "+f", r->sums);
        weigh_with_care(r, weights, totals, exponents, false);
    }
    AWAIT(0, HEAD, "+f", r->sums);
    ring_release(values);
    UNROLLED(row, 2)
        r->total[row] += totals[row];
}

INLINE void finish_values(ring_position *ring, rows *r, const uvec4 *weights) {
    uint32_t values = ring_acquire(ring);
    start_values(r, weights, values);
    AWAIT(0, HEAD, "+f", r->sums);
    ring_release(values);
}

/* An e4m3 product cuts its terms to about 13 bits of the sum so far, and so loses them among
 * thousands of keys. The sums are therefore moved out now and then, to memory for want of
 * registers. */
enum { KEYS_PER_MOVE = 1024 };

typedef struct {
    volatile vec4 sums[HEAD / 8];
} moved_sums;

/* `tops` are those that the moved sums count from. If `back`, all ends up in the registers. */
INLINE void move_sums(rows *r, moved_sums *moved, float *tops, bool back) {
    vec2 fade = {power_of_two(tops[0] - r->top[0]), power_of_two(tops[1] - r->top[1])};
    UNROLLED(row, 2)
        tops[row] = r->top[row];
    enum { BATCH = 8 };
    UNROLLED(batch, HEAD / 8 / BATCH) {
        vec4 all[BATCH];
        UNROLLED(i, BATCH)
            all[i] = moved->sums[batch * BATCH + i];
        UNROLLED(i, BATCH) {
            float *own = r->sums + 4 * (batch * BATCH + i);
            vec4 sum = all[i] * fade.xxyy + (vec4){own[0], own[1], own[2], own[3]};
            if (!back)
                moved->sums[batch * BATCH + i] = sum;
            UNROLLED(e, 4)
                own[e] = back ? sum[e] : 0;
        }
    }
}

INLINE void attend(const attention *p, ring_position *ring, rows *r, uint32_t group) {
    uvec4 weights[2][2]; /* of one step and the next, in turns */
    uint32_t key = 0;
    take_last_keys(p, ring, r, weights[0]);
    moved_sums moved;
    float moved_tops[2];
    if (EIGHT_BIT) {
        UNROLLED(row, 2)
            moved_tops[row] = r->top[row];
        UNROLLED(i, HEAD / 8)
            moved.sums[i] = 0;
    }
    ROLLED for (; key + KEYS < last_step_key(p); key += 2 * KEYS) {
        take_step(ring, r, key, weights[0], weights[1]);
        take_step(ring, r, key + KEYS, weights[1], weights[0]);
        /* The warpgroups take turns, so that the matrix cores always have work. */
        if (EIGHT_BIT && (key + (2 + 6 * group) * KEYS) % KEYS_PER_MOVE == 0)
            move_sums(r, &moved, moved_tops, false);
    }
    if (key < last_step_key(p)) {
        take_step(ring, r, key, weights[0], weights[1]);
        finish_values(ring, r, weights[1]);
    } else {
        finish_values(ring, r, weights[0]);
    }
    if (EIGHT_BIT)
        move_sums(r, &moved, moved_tops, true);
}

/* Columns 8 * run + 2 * PLACE and the next, of one row. */
INLINE uint32_t result_pair(const attention *p, const rows *r, uint32_t head, uint32_t row,
                            uint32_t run) {
    vec2 pair = (vec2){r->sums[4 * run + 2 * row], r->sums[4 * run + 2 * row + 1]} * r->total[row];
    if (EIGHT_BIT) {
        uint64_t means = p->v_statistics + 4UL * (head * HEAD + 2 * PLACE) + 32UL * run;
        pair = pair * GLOBAL(vec2, means + 4UL * p->heads * HEAD) + GLOBAL(vec2, means);
    }
    return pack_bf16(pair.x, pair.y);
}

/* Neighbouring lanes swap words, so that each store fills whole sectors of 32 bytes. */
INLINE void store(const attention *p, rows *r, uint32_t head, uint32_t first_query) {
    UNROLLED(row, 2) {
        float half = r->total[row] + from_lane(r->total[row], 1);
        r->total[row] = reciprocal(half + from_lane(half, 2));
    }
    bool odd = PLACE % 2;
    UNROLLED(i, HEAD / 16)
        UNROLLED(row, 2) {
            uint32_t query = first_query + 8 * row;
            uint32_t first = result_pair(p, r, head, row, 2 * i);
            uint32_t second = result_pair(p, r, head, row, 2 * i + 1);
            uint32_t got =
                (uint32_t)__nvvm_shfl_sync_bfly_i32(~0U, (int)(odd ? first : second), 1, 31);
            uint64_t to =
                row_address(p->result, p->q_stride, head * (HEAD / PANEL) + i / 2, query) +
                swizzled(query, i % 2 * 32 + odd * 16 + PLACE / 2 * 8);
            if (query < p->queries)
                GLOBAL(uvec2, to) = odd ? (uvec2){got, second} : (uvec2){first, got};
        }
}

/* For a warpgroup without queries. An H100 is limited by its power, so what is not done is gained.
 */
INLINE void pass_over(const attention *p, ring_position *ring) {
    ROLLED for (uint32_t i = 0; i < 2 * ceil_div(p->keys, KEYS); i++)
        ring_release(ring_acquire(ring));
}

INLINE void multiply(const attention *p, uint32_t warp) {
    ring_position ring = {0};
    uint32_t per_head = ceil_div(p->queries, TILE_ROWS);
    ROLLED for (uint32_t tile = p->first_tile + BLOCK; tile < p->end_tile; tile += BLOCKS) {
        uint32_t head = tile / per_head, query = tile % per_head * TILE_ROWS + 16 * warp + QUAD;
        if (tile % per_head * TILE_ROWS + warp / 4 * 64 >= p->queries) {
            pass_over(p, &ring);
            continue;
        }
        rows r = {0};
        load_queries(p, &r, head, query);
        attend(p, &ring, &r, warp / 4);
        store(p, &r, head, query);
    }
}

KERNEL run(attention p) {
    ROLLED for (uint32_t at = 16 * THREAD; at < BARRIERS_AT; at += 16 * 128 * (GROUPS + 1))
        SHARED(uvec4, slot_address(0) + at) = 0;
    int warp = ring_start();
    if (warp >= 0) {
        take_registers();
        multiply(&p, (uint32_t)warp);
    } else {
        give_up_registers();
        if (LANE == 0 && warp + 4 < FETCHERS)
            fetch(&p, (uint32_t)(warp + 4));
    }
}
