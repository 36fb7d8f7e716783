/* attention, on any cooperative matrices. Contract: attention.glsl.
 * Tiling:   32 keys per step, whose keys and values take turns to be staged in shared memory. A
 *           subgroup finds the scores of M queries, which it holds in registers. SPLIT subgroups
 *           then share their weights, and each sums its part of the columns.
 * Softmax:  fragments of one type have one layout, whichever it is. So with a fragment that holds
 *           each row's maximum, scores become weights in their registers. That maximum moves only
 *           in a careful step, where scores pass through shared memory and lanes take rows: the
 *           first, the last, any with a bias, and one whose weights came out too large.
 * Requires: M queries per subgroup, M to 8 * M lanes, and an even number of subgroups. */
#version 460
#include "coop.glsl"
#include "attention.glsl"
#include "fragments.glsl"

const uint SPLIT = CHUNK / N % 4 == 0 ? 2 : 1, ACROSS = CHUNK / N / SPLIT;
const uint PAIRS = PANEL / N / 2; /* of score fragments */
const bool WIDE = HEAD > CHUNK;   /* then neither are queries held nor keys staged */

/* A step's keys, or its values, are staged in groups of two rows, and its weights of one. */
const uint QUARTERS = CHUNK * 4, TURNS = (QUARTERS + THREADS - 1) / THREADS;
const uint KEYS_AT = PADDED(QUARTERS, 2), WEIGHTS_AT = 2 * KEYS_AT;
const uint WEIGHTS_END = WEIGHTS_AT + PADDED(TILE_ROWS * 4, 1);

/* A window has 32 floats for each query. It lies over the keys and the weights. */
const uint WINDOW_PITCH = 9, WINDOW_END = KEYS_AT + TILE_ROWS * WINDOW_PITCH;
const uint LAST_QUARTER = WINDOW_END > WEIGHTS_END ? WINDOW_END : WEIGHTS_END;
const uint SHARED = LAST_QUARTER + 1;

#include "staging.glsl"

/* The first key of the latest step whose weights were too large. */
#define OVERFLOWED_KEY memory[LAST_QUARTER * 2].x

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer PanelRef {
    uvec4 quarters[];
};

Left queries[CHUNK / K];
Sums scores[PAIRS * 2], sums[SPLIT * ACROSS], tops, totals;
uvec4 next_keys[TURNS], next_values[TURNS];

uint own_rows = gl_SubgroupID * M, shared_rows = gl_SubgroupID / SPLIT * SPLIT * M;
uint own_cols = gl_SubgroupID % SPLIT * ACROSS * N;

/* In the window, PARTS lanes share a row. */
const uint PARTS = LANES / M;
uint row = own_rows + LANE % M, part = LANE / M;
float top = NEVER;

uint last_step() {
    return (p.keys - 1) / PANEL * PANEL;
}

/* Past the last step, both fetch that again: see quarter_in_turn. */
void fetch_keys(Tile tile, uint first_key) {
    UNROLLED(i, WIDE ? 0 : TURNS) {
        uint quarter = quarter_in_turn(i, QUARTERS);
        next_keys[i] = UVEC4_AT(k_panel(tile, quarter / (PANEL * 4), min(first_key, last_step())),
                                quarter % (PANEL * 4));
    }
}

void fetch_values(Tile tile, uint first_key) {
    UNROLLED(i, TURNS)
        next_values[i] =
            UVEC4_AT(v_panel(tile, min(first_key, last_step())), quarter_in_turn(i, QUARTERS));
}

/* Both stage what was fetched for this step, and fetch for the next. */
void stage_keys(Tile tile, uint first_key) {
    UNROLLED(i, WIDE ? 0 : TURNS)
        set_quarter(KEYS_AT + place_in_turn(i, QUARTERS, 2), next_keys[i]);
    fetch_keys(tile, first_key + PANEL);
}

void stage_values(Tile tile, uint first_key) {
    UNROLLED(i, TURNS)
        set_quarter(place_in_turn(i, QUARTERS, 2), next_values[i]);
    fetch_values(tile, first_key + PANEL);
}

Left load_queries(Tile tile, uint step) {
    Left fragment;
    coopMatLoad(fragment, PanelRef(q_panel(tile, step / STEPS, tile.query + own_rows)).quarters,
                step % STEPS * K / 8, 4, ROW_MAJOR);
    return fragment;
}

/* The same fragment as staged_right would give. */
Right load_keys(Tile tile, uint first_key, uint j, uint step) {
    Right fragment;
    uint64_t rows = k_panel(tile, step / STEPS, first_key + j / 2 * 2 * N + j % 2);
    coopMatLoad(fragment, PanelRef(rows).quarters, step % STEPS * K / 8, 8, COLUMN_MAJOR);
    return fragment;
}

void find_scores(Tile tile, uint first_key) {
    EACH(j, PAIRS * 2)
        scores[j] = Sums(0);
    if (WIDE) {
        ROLLED(step, HEAD / K) {
            Left left = load_queries(tile, step);
            EACH(j, PAIRS * 2)
                scores[j] = coopMatMulAdd(left, load_keys(tile, first_key, j, step), scores[j]);
        }
        return;
    }
    EACH(step, CHUNK / K)
        EACH(j, PAIRS * 2) {
            Right keys = staged_right(KEYS_AT, 2, step / STEPS * PANEL, j, step % STEPS);
            scores[j] = coopMatMulAdd(queries[step], keys, scores[j]);
        }
}

/* Cheaper than pack_pair. A NaN that it loses is still in the total. */
uint pack_weights(vec2 pair) {
    return BF16 ? upper_halves(floatBitsToUint(pair) + 0x8000) : packHalf2x16(pair);
}

/* An even key's weight and an odd one's make a word, so a fragment of words is stored as rows of
 * 16-bit weights. Returns their sums by element. */
Sums stage_weights(float scale) {
    Sums added = Sums(0);
    EACH(j, PAIRS) {
        Sums words = Sums(0);
        UNROLLED(e, words.length()) {
            vec2 pair = vec2(scores[2 * j][e], scores[2 * j + 1][e]);
            pair = exp2(fma(pair, vec2(scale), vec2(-tops[e])));
            added[e] = j == 0 ? pair.x + pair.y : added[e] + pair.x + pair.y;
            words[e] = uintBitsToFloat(pack_weights(pair));
        }
        store_sums(words, WEIGHTS_AT + PADDED(own_rows * 4, 1), PADDED(4, 1), j);
    }
    return added;
}

/* Whether a weight is too large to be stored, or to be added up safely. */
bool overflows(Sums added) {
    bool found = false;
    UNROLLED(e, added.length()) {
        bool is_large = added[e] > (BF16 ? 1e9 : 6e4);
        found = found || is_large;
    }
    return found;
}

uint window_at(uint row) {
    return KEYS_AT + row * WINDOW_PITCH;
}

/* Leaves them scaled, and returns the largest of the lane's row. */
float bias_scores(Tile tile, uint first_key, float scale) {
    barrier();
    EACH(j, PAIRS * 2)
        store_sums(scores[j], window_at(own_rows), WINDOW_PITCH, j);
    barrier();
    float peak = NEVER;
    ROLLED(i, PANEL / 4 / PARTS) {
        uint col = (i * PARTS + part) * 4;
        vec4 run = load_run(window_at(row), 2, col) * scale;
        UNROLLED(e, 4) {
            run[e] = biased(run[e], tile, tile.query + row, first_key + col + e);
            peak = max(peak, run[e]);
        }
        store_run(window_at(row), 2, col, run);
    }
    barrier();
    EACH(j, PAIRS * 2)
        scores[j] = load_sums(window_at(own_rows), WINDOW_PITCH, j);
    barrier();
    for (uint apart = M; apart < LANES; apart *= 2)
        peak = max(peak, subgroupShuffleXor(peak, apart));
    return peak;
}

/* Fills the lane's row of the window's fragment j. */
void fill_row(uint j, float value) {
    ROLLED(i, (N / 4 + PARTS - 1) / PARTS)
        store_run(window_at(row), 1, j * N + (i * PARTS + part) * 4 % N, vec4(value));
}

/* By the window's first fragment. */
void scale_sums() {
    EACH(i, SPLIT) {
        Sums factors = load_sums(window_at(shared_rows + i * M), WINDOW_PITCH, 0);
        EACH(j, ACROSS)
            sums[i * ACROSS + j] *= factors;
    }
}

/* Rows past the last hold anything. With an infinite maximum they never overflow, and so cannot
 * sway how the others round. */
void raise_maximum(Tile tile, float peak) {
    peak = max(peak, top);
    fill_row(0, exp2(top - peak));
    fill_row(1, tile.query + row < p.queries ? peak : uintBitsToFloat(0x7F800000));
    top = peak;
    barrier();
    scale_sums();
    totals *= load_sums(window_at(own_rows), WINDOW_PITCH, 0);
    tops = load_sums(window_at(own_rows), WINDOW_PITCH, 1);
    barrier();
}

void add_values() {
    EACH(step, STEPS) {
        Left weights[SPLIT];
        UNROLLED(i, SPLIT)
            weights[i] = staged_left(WEIGHTS_AT, 1, shared_rows, i, step);
        EACH(j, ACROSS) {
            Right values = staged_right(0, 2, own_cols, j, step);
            UNROLLED(i, SPLIT)
                sums[i * ACROSS + j] = coopMatMulAdd(weights[i], values, sums[i * ACROSS + j]);
        }
    }
}

/* Takes a careful step, and goes on until another is needed. Returns that one's first key. */
uint take_steps(Tile tile, uint key, float scale) {
    find_scores(tile, key);
    raise_maximum(tile, bias_scores(tile, key, scale));
    Sums added = stage_weights(1);
    barrier();
    [[dont_unroll]] do {
        totals += added;
        key += PANEL;
        stage_keys(tile, key);
        add_values();
        barrier();
        stage_values(tile, key);
        if (BIAS || key >= last_step())
            break;
        find_scores(tile, key);
        added = stage_weights(scale);
        if (overflows(added))
            OVERFLOWED_KEY = key;
        barrier();
    } while (OVERFLOWED_KEY != key);
    return key;
}

void write_results(Tile tile) {
    store_sums(totals, window_at(own_rows), WINDOW_PITCH, 1);
    barrier();
    vec4 total = vec4(0);
    UNROLLED(i, N / 4)
        total += load_run(window_at(row), 1, N + i * 4);
    fill_row(0, value_scale() / (total.x + total.y + total.z + total.w));
    barrier();
    scale_sums();
    ROLLED(pair, SPLIT * ACROSS / 2) {
        barrier();
        EACH(each, SPLIT * ACROSS)
            if (each / 2 == pair)
                store_sums(sums[each], window_at(own_rows), WINDOW_PITCH, each % 2);
        barrier();
        for (uint col = part * 4; col < 2 * N; col += PARTS * 4)
            store(tile, tile.query + shared_rows + pair * 2 / ACROSS * M + LANE % M,
                  own_cols + pair * 2 % ACROSS * N + col, load_run(window_at(row), 2, col));
    }
}

void main() {
    if (!start_output())
        return;
    Tile tile = tile_of_group();
    float scale = score_scale();
    fetch_keys(tile, 0);
    fetch_values(tile, 0);
    EACH(step, WIDE ? 0 : CHUNK / K)
        queries[step] = load_queries(tile, step);
    UNROLLED(i, SPLIT * ACROSS)
        sums[i] = Sums(0);
    tops = totals = Sums(0);
    if (THREAD == 0)
        OVERFLOWED_KEY = 0;
    stage_keys(tile, 0);
    stage_values(tile, 0);
    barrier();
    [[dont_unroll]] for (uint key = 0; key < p.keys;)
        key = take_steps(tile, key, scale);
    write_results(tile);
    finish_output();
}
