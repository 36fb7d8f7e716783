/* attention, on cooperative matrices in the quad layout. Contract: attention.glsl.
 * Data:     the sums lie in the lanes as a left operand does, so scores become weights without
 *           leaving their registers. Keys, and rows of v, are loaded in the order that gives a lane
 *           8 in a row.
 * Tiling:   32 queries per subgroup, 32 keys per step. Loads are the limit, and the sums fill half
 *           the registers: so of a query's four panels one is held in registers, two are parked in
 *           shared memory and one is loaded again at each step.
 * Softmax:  most steps neither look for the maximum nor rescale. Only one whose weights come out
 *           too large is done again, with care.
 * Requires: HEAD of 128, no BIAS; 256 THREADS and TILE_ROWS. */
#version 460
#include "coop.glsl"
#include "attention.glsl"
#include "quad.glsl"

const uint DOWN = 2, PANELS = 4, HELD = 1, PARKED = 2;
const uint STEPS = PANELS * 2, RUNS = PANELS * 4; /* a head in columns of 16, and of 8 */

shared uvec4 parked[PARKED * DOWN * 2 * THREADS];

Left queries[DOWN * STEPS], weights[DOWN * 2];
Sums sums[DOWN * STEPS], scores[DOWN * 2];
vec2 top[DOWN], total[DOWN], next_total[DOWN]; /* of the lane's two rows */

/* Half a right operand, whose run has row 8 * PLACE + 2 * run + e % 2 of these 32 as element e. */
uvec4 load_run(uint64_t rows, uint run) {
    return UVEC4_AT(rows + (QUAD / 2 * 8 + QUAD % 2) * ROW_BYTES + PLACE * 16, run * 8);
}

uint parked_at(uint panel, uint i, uint step) {
    return (((panel - HELD) * DOWN + i) * 2 + step) * THREADS + THREAD;
}

/* Rows past the last repeat it, so that stale memory cannot sway when the maximum moves. */
void load_queries(Tile tile, uint first_query, uint panel, bool park) {
    UNROLLED(i, DOWN) {
        uvec4 rows[2];
        UNROLLED(r, 2) {
            uint query = min(first_query + i * 16 + r * 8 + QUAD, p.queries - 1);
            rows[r] = UVEC4_AT(q_panel(tile, panel, query), PLACE);
        }
        UNROLLED(step, 2) {
            uvec4 words = step_words(rows[0], rows[1], step).xzyw;
            if (park)
                parked[parked_at(panel, i, step)] = words;
            else
                queries[i * STEPS + panel * 2 + step] = left_of(words);
        }
    }
}

uint touched[2] = {0, 0}, witness = 0;

/* Brings a later step's keys and values into the first-level cache: each thread loads a word from
 * one 32-byte line of both, and looks at them only a step later. */
void touch(Tile tile, uint first_key) {
    UNROLLED(i, 2)
        witness |= touched[i];
    touched[0] = UINT_AT(k_panel(tile, THREAD / 64, first_key), THREAD % 64 * 8);
    touched[1] = UINT_AT(v_panel(tile, first_key), THREAD * 8);
}

void find_scores(Tile tile, uint first_query, uint first_key) {
    uint zero = first_key >> 31; /* keeps the compiler from holding all queries between steps */
    UNROLLED(i, DOWN * 2)
        scores[i] = Sums(0);
    UNROLLED(panel, PANELS) {
        if (panel >= HELD + PARKED)
            load_queries(tile, first_query + zero, panel, false);
        else if (panel >= HELD)
            UNROLLED(i, DOWN)
                UNROLLED(step, 2)
                    queries[i * STEPS + panel * 2 + step] =
                        left_of(parked[parked_at(panel, i, step) + zero]);
        uint64_t keys = k_panel(tile, panel, first_key);
        UNROLLED(j, 2) {
            uvec4 first = load_run(keys, j * 2), second = load_run(keys, j * 2 + 1);
            UNROLLED(step, 2) {
                Right right = right_of(first, second, step);
                UNROLLED(i, DOWN)
                    scores[i * 2 + j] = coopMatMulAdd(queries[i * STEPS + panel * 2 + step], right,
                                                      scores[i * 2 + j]);
            }
        }
    }
}

/* Leaves the scores scaled. */
void bias_scores(Tile tile, uint first_key, float scale) {
    UNROLLED(i, DOWN * 4)
        UNROLLED(e, 4)
            RUN_ELEMENT(scores, i, e) = biased(RUN_ELEMENT(scores, i, e) * scale, tile, 0,
                                               first_key + PLACE * 8 + i % 4 * 2 + e % 2);
}

void raise_maximum() {
    UNROLLED(i, DOWN) {
        vec2 peak = top[i];
        UNROLLED(j, 4)
            UNROLLED(e, 4)
                peak[e / 2] = max(peak[e / 2], RUN_ELEMENT(scores, i * 4 + j, e));
        peak = max(peak, subgroupShuffleXor(peak, 1));
        peak = max(peak, subgroupShuffleXor(peak, 2));
        vec2 fade = exp2(top[i] - peak);
        top[i] = peak;
        total[i] *= fade;
        Sums factors;
        UNROLLED(e, 8)
            factors[e] = fade[e / 4];
        UNROLLED(j, STEPS)
            sums[i * STEPS + j] *= factors;
    }
}

/* Cheaper than pack_pair. A NaN that it loses is still in the total. */
uint pack_weights(vec2 pair) {
    return BF16 ? upper_halves(floatBitsToUint(pair) + 0x8000) : packHalf2x16(pair);
}

/* False if a weight is too large to be stored, or to be added up safely. */
bool find_weights(float scale) {
    bool fits = true;
    UNROLLED(i, DOWN) {
        vec2 sum = vec2(0);
        UNROLLED(step, 2) {
            uvec4 words;
            UNROLLED(word, 4) {
                uint at = i * 4 + step * 2 + word / 2, r = word % 2;
                vec2 pair =
                    vec2(RUN_ELEMENT(scores, at, r * 2), RUN_ELEMENT(scores, at, r * 2 + 1));
                pair = exp2(fma(pair, vec2(scale), vec2(-top[i][r])));
                sum[r] += pair.x + pair.y;
                words[word] = pack_weights(pair);
            }
            weights[i * 2 + step] = left_of(words);
        }
        fits = fits && max(sum.x, sum.y) < (BF16 ? 1e9 : 6e4);
        next_total[i] = total[i] + sum;
    }
    return fits;
}

void add_values(Tile tile, uint first_key) {
    total = next_total;
    UNROLLED(j, STEPS) {
        uint64_t values = v_panel(tile, first_key) + j / 2 * PANEL * ROW_BYTES;
        uvec4 first = load_run(values, j % 2 * 2), second = load_run(values, j % 2 * 2 + 1);
        UNROLLED(step, 2) {
            Right right = right_of(first, second, step);
            UNROLLED(i, DOWN)
                sums[i * STEPS + j] =
                    coopMatMulAdd(weights[i * 2 + step], right, sums[i * STEPS + j]);
        }
    }
}

void write_results(Tile tile, uint first_query) {
    UNROLLED(i, DOWN) {
        vec2 whole = total[i] + subgroupShuffleXor(total[i], 1);
        vec2 gain = value_scale() / (whole + subgroupShuffleXor(whole, 2));
        UNROLLED(j, RUNS / 2)
            UNROLLED(r, 2) {
                vec4 four;
                UNROLLED(e, 4)
                    four[e] = RUN_ELEMENT(sums, i * RUNS + j * 2 + e / 2, r * 2 + e % 2) * gain[r];
                store(tile, first_query + i * 16 + r * 8 + QUAD,
                      j / 2 * PANEL + PLACE * 8 + j % 2 * 4, four);
            }
    }
}

void main() {
    if (!start_output())
        return;
    Tile tile = tile_of_group();
    uint first_query = tile.query + gl_SubgroupID * DOWN * 16;
    float scale = score_scale();
    UNROLLED(i, DOWN) {
        top[i] = vec2(NEVER);
        total[i] = vec2(0);
    }
    UNROLLED(i, DOWN * STEPS)
        sums[i] = Sums(0);
    UNROLLED(panel, HELD + PARKED)
        load_queries(tile, first_query, panel, panel >= HELD);

    /* The first step and the last are always careful ones. */
    uint last = (p.keys - 1) / PANEL * PANEL;
    [[dont_unroll]] for (uint key = 0; key < p.keys;) {
        find_scores(tile, first_query, key);
        bias_scores(tile, key, scale);
        raise_maximum();
        find_weights(1);
        add_values(tile, key);
        [[dont_unroll]] for (key += PANEL; key < last; key += PANEL) {
            touch(tile, min(key + 2 * PANEL, last));
            find_scores(tile, first_query, key);
            if (!subgroupAll(find_weights(scale)))
                break;
            add_values(tile, key);
        }
    }
    if (witness == 0x12345678 && p.keys == 0) /* never, but the touches must seem to matter */
        UINT_AT(p.result, 0) = witness;
    write_results(tile, first_query);
    finish_output();
}
