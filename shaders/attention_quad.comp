/* attention, on cooperative matrices in the quad layout. Contract: attention.glsl.
 * Data:     the sums' layout is the left operand's, so scores become weights without leaving their
 *           registers. Keys, and rows of v, are loaded in the order that gives a lane 8 in a row.
 * Tiling:   16 * DOWN queries per subgroup, 32 keys per step. No shared memory.
 * Requires: HEAD of at most 128, no BIAS; TILE_ROWS is 16 * DOWN times the number of subgroups. */
#version 460
#include "coop.glsl"
#include "attention.glsl"
#include "quad.glsl"

layout(constant_id = 6) const uint DOWN = 2;

const uint PANELS = HEAD / PANEL, STEPS = HEAD / 16;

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

void find_scores(Tile tile, uint first_key) {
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
    load_queries(tile, first_query);
    UNROLLED(i, DOWN) {
        top[i] = vec2(NEVER);
        total[i] = vec2(0);
    }
    UNROLLED(i, DOWN * STEPS)
        sums[i] = Sums(0);

    [[dont_unroll]] for (uint first_key = 0; first_key < p.keys; first_key += PANEL) {
        find_scores(tile, first_key);
        [[dont_flatten]] if (first_key + PANEL >= p.keys)
            mask_last_keys(first_key, scale);
        raise_maximum(scale);
        add_values(tile, first_key, scale);
    }
    write_results(tile, first_query);
    finish_output();
}
