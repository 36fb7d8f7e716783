/* attention, on cooperative matrices of a known layout. Contract: attention.glsl.
 * Data:     queries and weights are x, and keys and values w. x is the operand that lies in the
 *           lanes as the sums do, and keys are loaded in an order that fits. So scores become
 *           weights in their registers. Only lanes that hold copies of x exchange theirs.
 * Tiling:   DOWN fragments of queries per subgroup, 32 keys per step. Loads are the limit, and the
 *           sums may fill half the registers: so of a query's four panels, some are held in
 *           registers, some are parked in shared memory and the rest are loaded again at each step.
 * Softmax:  most steps neither look for the maximum nor rescale. Only one whose weights come out
 *           too large is done again, with care.
 * Requires: HEAD of 128, no BIAS; up to 256 THREADS; subgroups that cover TILE_ROWS exactly. */
#version 460
#define PRODUCT ATTENTION_PRODUCT
#include "coop.glsl"
#include "attention.glsl"
#include "quad.glsl"

const uint DOWN = TILE_ROWS / (THREADS / LANES * X_HEIGHT), ROWS = DOWN * SUMS_ROWS;
const uint PANELS = 4, HEAD_FRAGMENTS = PANELS * GROUP_FRAGMENTS;

/* What the sums and the held queries may take of a lane's registers, and the parked of the
 * workgroup's shared memory. */
const uint REGISTERS = 144, PARKING_WORDS = 8192;
const uint SUMS_WORDS = ROWS * PANELS * SUMS_COLS, PANEL_WORDS = DOWN * X_SIZE;
const uint HOLDABLE = SUMS_WORDS < REGISTERS ? (REGISTERS - SUMS_WORDS) / PANEL_WORDS : 0;
const uint HELD = HOLDABLE < PANELS ? HOLDABLE : PANELS;
const uint PARKABLE = PARKING_WORDS / (PANEL_WORDS * THREADS);
const uint PARKED = PARKABLE < PANELS - HELD ? PARKABLE : PANELS - HELD;

shared uvec4 parked[PARKED == 0 ? 1 : PARKED * PANEL_WORDS / 4 * THREADS];

uint query_words[PANEL_WORDS];
X_Fragment queries[PANELS * DOWN * STEPS], weights[DOWN * STEPS];
Sums sums[DOWN * HEAD_FRAGMENTS], scores[DOWN * GROUP_FRAGMENTS];
float top[ROWS], total[ROWS], next_total[ROWS]; /* of the lane's rows */

/* For each bit in which the lanes that share a row of the sums differ. */
#define ACROSS_ROW(apart)                                                                          \
    [[unroll]] for (uint apart = 1; apart < LANES; apart *= 2)                                     \
        if (mapped(SUMS_COL, apart) != 0)

uint query_of(uint first_query, uint row) {
    return first_query + row / SUMS_ROWS * X_HEIGHT + sums_row(row % SUMS_ROWS);
}

/* Rows past the last repeat it, so that stale memory cannot sway when the maximum moves. */
void load_queries(Tile tile, uint first_query, uint panel) {
    EACH(row, ROWS) {
        uint query = min(query_of(first_query, row), p.queries - 1);
        uint64_t address = q_panel(tile, panel, query) + by_lane(X_WORD) * 4;
        LOAD_ROW(X, query_words, row / X_ROWS * X_SIZE, row % X_ROWS, address)
    }
}

uint parked_at(uint panel, uint vector) {
    return ((panel - HELD) * (PANEL_WORDS / 4) + vector) * THREADS + THREAD;
}

void park_queries(uint panel) {
    EACH(vector, PANEL_WORDS / 4) {
        uvec4 four;
        UNROLLED(i, 4)
            four[i] = query_words[vector * 4 + i];
        parked[parked_at(panel, vector)] = four;
    }
}

void unpark_queries(uint panel, uint zero) {
    EACH(vector, PANEL_WORDS / 4) {
        uvec4 four = parked[parked_at(panel, vector) + zero];
        UNROLLED(i, 4)
            query_words[vector * 4 + i] = four[i];
    }
}

void fill_queries(uint panel) {
    EACH(i, DOWN)
        EACH(step, STEPS)
            FILL(X, queries[(panel * DOWN + i) * STEPS + step], query_words, i * X_SIZE, step)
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
    UNROLLED(i, DOWN * GROUP_FRAGMENTS)
        CLEAR(scores[i], Sums);
    EACH(panel, PANELS) {
        if (panel >= HELD + PARKED)
            load_queries(tile, first_query + zero, panel);
        else if (panel >= HELD)
            unpark_queries(panel, zero);
        if (panel >= HELD)
            fill_queries(panel);
        uint64_t keys = k_panel(tile, panel, first_key) + LANE_OFFSET(W);
        EACH(j, GROUP_FRAGMENTS) {
            uint words[W_SIZE];
            LOAD_ROWS(W, words, 0, j * W_ROWS, keys)
            EACH(step, STEPS) {
                W_Fragment w;
                FILL(W, w, words, 0, step)
                EACH(i, DOWN)
                    MULTIPLY_ADD(scores[i * GROUP_FRAGMENTS + j],
                                 queries[(panel * DOWN + i) * STEPS + step], w);
            }
        }
    }
}

#define SCORE(row, c) SUM_AT(scores, (row) / SUMS_ROWS, (row) % SUMS_ROWS, c)

/* Leaves the scores scaled. */
void bias_scores(Tile tile, uint first_key, float scale) {
    EACH(row, ROWS)
        EACH(c, SUMS_COLS)
            SCORE(row, c) = biased(SCORE(row, c) * scale, tile, 0, first_key + sums_col(c));
}

void raise_maximum() {
    EACH(i, DOWN) {
        Sums factors;
        EACH(r, SUMS_ROWS) {
            uint row = i * SUMS_ROWS + r;
            float peak = top[row];
            EACH(c, SUMS_COLS)
                peak = max(peak, SCORE(row, c));
            ACROSS_ROW(apart)
                peak = max(peak, subgroupShuffleXor(peak, apart));
            float fade = exp2(top[row] - peak);
            top[row] = peak;
            total[row] *= fade;
            EACH(c, SUMS_COLS)
                if (sum_index(r, c) < SUMS_LENGTH)
                    factors[sum_index(r, c)] = fade;
        }
        EACH(j, HEAD_FRAGMENTS)
            SCALE_EACH(sums[i * HEAD_FRAGMENTS + j], factors);
    }
}

/* Cheaper than pack_pair. A NaN that it loses is still in the total. */
uint pack_weights(vec2 pair) {
    return BF16 ? upper_halves(floatBitsToUint(pair) + 0x8000) : packHalf2x16(pair);
}

/* Lanes that hold copies of x have each found a part of its words, and end up with all. */
void exchange_parts(inout uint words[X_SIZE]) {
    const uint OWN = SUMS_ROWS * SUMS_COLS / 2;
    [[unroll]] for (uint parts = 1; parts < X_SIZE / OWN; parts *= 2) {
        uint apart = LANES * OWN / X_SIZE * parts;
        bool is_upper = (LANE & apart) != 0;
        UNROLLED(i, X_SIZE / 2)
            if (i < parts * OWN) {
                uint own = words[i], other = subgroupShuffleXor(own, apart);
                words[i] = is_upper ? other : own;
                words[parts * OWN + i] = is_upper ? own : other;
            }
    }
}

/* False if a weight is too large to be stored, or to be added up safely. */
bool find_weights(float scale) {
    bool fits = true;
    EACH(i, DOWN) {
        uint words[X_SIZE];
        float largest = 0;
        EACH(r, SUMS_ROWS) {
            uint row = i * SUMS_ROWS + r;
            float sum = 0;
            EACH(word, SUMS_COLS / 2) {
                vec2 pair = vec2(SCORE(row, word * 2), SCORE(row, word * 2 + 1));
                pair = exp2(fma(pair, vec2(scale), vec2(-top[row])));
                sum += pair.x + pair.y;
                words[word * X_ROWS + r] = pack_weights(pair);
            }
            largest = r == 0 ? sum : max(largest, sum);
            next_total[row] = total[row] + sum;
        }
        fits = fits && largest < (BF16 ? 1e9 : 6e4);
        exchange_parts(words);
        EACH(step, STEPS)
            FILL(X, weights[i * STEPS + step], words, 0, step)
    }
    return fits;
}

void add_values(Tile tile, uint first_key) {
    UNROLLED(row, ROWS)
        total[row] = next_total[row];
    uint64_t values = v_panel(tile, first_key) + LANE_OFFSET(W);
    EACH(j, HEAD_FRAGMENTS) {
        uint words[W_SIZE];
        LOAD_ROWS(W, words, 0, j % GROUP_FRAGMENTS * W_ROWS,
                  values + j / GROUP_FRAGMENTS * PANEL * ROW_BYTES)
        EACH(step, STEPS) {
            W_Fragment w;
            FILL(W, w, words, 0, step)
            EACH(i, DOWN)
                MULTIPLY_ADD(sums[i * HEAD_FRAGMENTS + j], weights[i * STEPS + step], w);
        }
    }
}

void write_results(Tile tile, uint first_query) {
    EACH(row, ROWS) {
        float whole = total[row];
        ACROSS_ROW(apart)
            whole += subgroupShuffleXor(whole, apart);
        float gain = value_scale() / whole;
        EACH(panel, PANELS)
            EACH(run, SUMS_COLS / 4) {
                vec4 four;
                UNROLLED(c, 4)
                    four[c] = SUM_AT(sums, row / SUMS_ROWS * PANELS + panel, row % SUMS_ROWS,
                                     run * 4 + c);
                store(tile, query_of(first_query, row), panel * PANEL + sums_col(run * 4),
                      four * gain);
            }
    }
}

void main() {
    if (!start_output())
        return;
    Tile tile = tile_of_group();
    uint first_query = tile.query + gl_SubgroupID * DOWN * X_HEIGHT;
    float scale = score_scale();
    UNROLLED(row, ROWS) {
        top[row] = NEVER;
        total[row] = 0;
    }
    UNROLLED(i, DOWN * HEAD_FRAGMENTS)
        CLEAR(sums[i], Sums);
    EACH(panel, HELD + PARKED) {
        load_queries(tile, first_query, panel);
        if (panel < HELD)
            fill_queries(panel);
        else
            park_queries(panel);
    }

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
