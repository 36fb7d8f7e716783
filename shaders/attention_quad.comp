/* attention, on cooperative matrices in the quad layout. Contract: attention.glsl.
 * Data:     the sums' layout is the left operand's, so scores become weights without leaving their
 *           registers. Keys, and rows of v, are loaded in the order that gives a lane 8 in a row.
 * Tiling:   32 queries per subgroup, 32 keys per step. The sums fill half the registers, so queries
 *           are loaded again at each step. The first-level cache does the work of shared memory:
 *           each thread touches a part of the keys and values two steps before they are needed.
 * Requires: HEAD of 128, no BIAS; 256 THREADS and TILE_ROWS. */
#version 460
#include "coop.glsl"
#include "attention.glsl"
#include "quad.glsl"

const uint DOWN = 2, PANELS = HEAD / PANEL, STEPS = HEAD / 16;

Left queries[DOWN * STEPS];
Sums sums[DOWN * STEPS], scores[DOWN * 2];
vec2 top[DOWN], total[DOWN]; /* of the lane's two rows; top is in units of unscaled scores */

/* Where in 32 rows of a panel the lane's loads begin. */
uint interleaved_offset() {
    return (QUAD / 2 * 8 + QUAD % 2) * ROW_BYTES + PLACE * 16;
}

/* Fragment 0 or 1 of those 32 rows, for both steps. Its element e is row 8 * PLACE + 4 * which +
 * e % 4 of the product. */
void load_interleaved(uint64_t address, uint which, out Right steps[2]) {
    uvec4 first_row = UVEC4_AT(address, which * 16), second_row = UVEC4_AT(address, which * 16 + 8);
    UNROLLED(step, 2)
        steps[step] = right_of(step_words(first_row, second_row, step));
}

/* Rows past the last repeat it, so that stale memory cannot sway when the maximum moves. */
void load_queries(Tile tile, uint first_query) {
    UNROLLED(i, DOWN)
        UNROLLED(panel, PANELS) {
            uvec4 rows[2];
            UNROLLED(r, 2) {
                uint query = min(first_query + i * 16 + r * 8 + QUAD, p.queries - 1);
                rows[r] = UVEC4_AT(q_panel(tile, panel, query), PLACE);
            }
            UNROLLED(step, 2)
                queries[i * STEPS + panel * 2 + step] = left_of(step_words(rows[0], rows[1], step));
        }
}

/* A word from each 32-byte line of a step's keys and values, one per thread. */
uvec2 touch(Tile tile, uint first_key) {
    return uvec2(UINT_AT(k_panel(tile, THREAD / 64, first_key), THREAD % 64 * 8),
                 UINT_AT(v_panel(tile, first_key), THREAD * 8));
}

void find_scores(Tile tile, uint first_query, uint first_key) {
    /* The shift is always 0; it keeps the compiler from holding the queries between steps. */
    load_queries(tile, first_query + (first_key >> 31));
    UNROLLED(i, DOWN * 2)
        scores[i] = Sums(0);
    UNROLLED(panel, PANELS)
        UNROLLED(j, 2) {
            Right keys[2];
            load_interleaved(k_panel(tile, panel, first_key) + interleaved_offset(), j, keys);
            UNROLLED(step, 2)
                UNROLLED(i, DOWN)
                    scores[i * 2 + j] = coopMatMulAdd(queries[i * STEPS + panel * 2 + step],
                                                      keys[step], scores[i * 2 + j]);
        }
}

void mask_last_keys(uint first_key, float scale) {
    UNROLLED(i, DOWN * 2)
        UNROLLED(e, 8) {
            uint key = first_key + PLACE * 8 + i % 2 * 4 + e % 4;
            float bias = key == p.keys - 1 ? p.last_key_bias / scale : 0;
            scores[i][e] = key < p.keys ? scores[i][e] + bias : NEVER;
        }
}

vec2 across_quad_max(vec2 values) {
    values = max(values, subgroupShuffleXor(values, 1));
    return max(values, subgroupShuffleXor(values, 2));
}

void raise_maximum(float scale) {
    vec2 peak[DOWN];
    bool passed = false;
    UNROLLED(i, DOWN) {
        peak[i] = top[i];
        UNROLLED(j, 2)
            UNROLLED(e, 8)
                peak[i][e / 4] = max(peak[i][e / 4], scores[i * 2 + j][e]);
        passed = passed || any(greaterThan(peak[i] - top[i], vec2(SLACK / scale)));
    }
    [[dont_flatten]] if (subgroupAny(passed))
        UNROLLED(i, DOWN) {
            vec2 new_top = across_quad_max(peak[i]), fade = exp2((top[i] - new_top) * scale);
            top[i] = new_top;
            total[i] *= fade;
            UNROLLED(j, STEPS)
                UNROLLED(e, 8)
                    sums[i * STEPS + j][e] *= fade[e / 4];
        }
}

void add_values(Tile tile, uint first_key, float scale) {
    Left weights[DOWN * 2];
    UNROLLED(i, DOWN * 2)
        UNROLLED(e, 8) {
            float weight = exp2(fma(scores[i][e], scale, -top[i / 2][e / 4] * scale));
            total[i / 2][e / 4] += weight;
            weights[i][e] = element(weight);
        }
    UNROLLED(j, STEPS) {
        Right values[2];
        load_interleaved(v_panel(tile, first_key) + interleaved_offset() + j / 2 * PANEL * ROW_BYTES,
                         j % 2, values);
        UNROLLED(step, 2)
            UNROLLED(i, DOWN)
                sums[i * STEPS + j] =
                    coopMatMulAdd(weights[i * 2 + step], values[step], sums[i * STEPS + j]);
    }
}

void write_results(Tile tile, uint first_query) {
    UNROLLED(i, DOWN) {
        vec2 whole = total[i] + subgroupShuffleXor(total[i], 1);
        vec2 gain = value_scale() / (whole + subgroupShuffleXor(whole, 2));
        UNROLLED(j, STEPS)
            UNROLLED(r, 2) {
                vec4 four;
                UNROLLED(e, 4)
                    four[e] = sums[i * STEPS + j][r * 4 + e] * gain[r];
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

    uint last = (p.keys - 1) / PANEL * PANEL, witness = 0;
    uvec2 touched = uvec2(0);
    [[dont_unroll]] for (uint first_key = 0; first_key < last; first_key += PANEL) {
        witness |= touched.x | touched.y;
        touched = touch(tile, min(first_key + 2 * PANEL, last));
        find_scores(tile, first_query, first_key);
        raise_maximum(scale);
        add_values(tile, first_key, scale);
    }
    find_scores(tile, first_query, last);
    mask_last_keys(last, scale);
    raise_maximum(scale);
    add_values(tile, last, scale);

    if (witness == 1 && p.keys == 0) /* never, but the touches must seem to matter */
        UINT_AT(p.result, 0) = witness;
    write_results(tile, first_query);
    finish_output();
}
