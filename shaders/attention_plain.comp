/* attention, plain tier. Contract: attention.glsl.
 * Tiling:   128 keys per step, on TILE_ROWS / 8 x 16 threads. A thread has 8 queries, with 8 keys
 *           of the scores and 8 columns of the result. Weights stay in registers until their keys
 *           are staged.
 * Requires: Vulkan 1.2 alone: no 16-bit types and no subgroup operations. */
#version 460
#include "attention.glsl"

const uint KEYS = 128, LEFT_ROWS = TILE_ROWS, RIGHT_ROWS = KEYS;

#include "plain.glsl"

mat2x4 scores[8], sums[8];
mat2x4 top = mat2x4(vec4(NEVER), vec4(NEVER)), total = mat2x4(0); /* of the thread's 8 rows */

void fetch_for_scores(Tile tile, uint first_key, uint col) {
    fetch_left(q_panel(tile, col / PANEL, tile.query), col);
    fetch_right(k_panel(tile, col / PANEL, first_key), col);
}

/* Its last turn fetches the first values. */
void find_scores(Tile tile, uint first_key) {
    UNROLLED(i, 8)
        scores[i] = mat2x4(0);
    fetch_for_scores(tile, first_key, 0);
    [[dont_unroll]] for (uint col = DEPTH; col <= HEAD; col += DEPTH) {
        stage_left();
        stage_right();
        barrier();
        if (col < HEAD)
            fetch_for_scores(tile, first_key, col);
        else
            fetch_right(v_panel(tile, first_key), 0);
        multiply(scores);
    }
}

void scale_scores(Tile tile, uint first_key, float scale) {
    UNROLLED(i, 8)
        scores[i] *= scale;
    if (BIAS || first_key + KEYS >= p.keys)
        ROLLED(i, 8) { /* each turn moves the rows up by one */
            mat2x4 row = scores[0];
            UNROLLED(j, 8)
                row[j / 4][j % 4] = biased(row[j / 4][j % 4], tile, tile.query + row_of(i),
                                           first_key + col_of(j));
            UNROLLED(each, 7)
                scores[each] = scores[each + 1];
            scores[7] = row;
        }
}

/* Stages a value for each of the thread's rows as column k of the left operand. */
void stage_column(uint k, mat2x4 values) {
    UNROLLED(run, 2)
        staged[left_at(k, run)] = values[run];
}

/* The sum or the maximum over the threads that share these rows. */
mat2x4 reduce_across(mat2x4 values, bool add) {
    stage_column(across, values);
    barrier();
    if (add)
        values = mat2x4(0);
    ROLLED(other, THREADS_ACROSS)
        UNROLLED(run, 2) {
            vec4 theirs = staged[left_at(other, run)];
            values[run] = add ? values[run] + theirs : max(values[run], theirs);
        }
    barrier();
    return values;
}

/* Turns the scores into weights. */
void take_softmax() {
    mat2x4 peak = top;
    UNROLLED(i, 8) {
        vec4 larger = max(scores[i][0], scores[i][1]);
        peak[i / 4][i % 4] =
            max(peak[i / 4][i % 4], max(max(larger.x, larger.y), max(larger.z, larger.w)));
    }
    peak = reduce_across(peak, false);
    UNROLLED(i, 8) {
        float new_top = peak[i / 4][i % 4], fade = exp2(top[i / 4][i % 4] - new_top);
        UNROLLED(run, 2)
            scores[i][run] = exp2(scores[i][run] - new_top);
        sums[i] *= fade;
        total[i / 4][i % 4] *= fade;
        total[i / 4][i % 4] += dot(scores[i][0] + scores[i][1], vec4(1));
    }
    top = peak;
}

/* Those of DEPTH keys from `key`, which a quarter of the threads hold. */
void stage_weights(uint key) {
    UNROLLED(run, 2)
        if (col_of(run * 4) / DEPTH == key / DEPTH)
            UNROLLED(j, 4) {
                mat2x4 column;
                UNROLLED(i, 8)
                    column[i / 4][i % 4] = scores[i][run][j];
                stage_column(col_of(j) % DEPTH, column);
            }
}

void add_values(Tile tile, uint first_key) {
    uint count = min(KEYS, p.keys - first_key);
    [[dont_unroll]] for (uint key = 0; key < count;) {
        stage_weights(key);
        stage_right();
        barrier();
        key += DEPTH;
        if (key < count)
            fetch_right(v_panel(tile, first_key + key), key);
        multiply(sums);
    }
}

void main() {
    if (!start_output())
        return;
    Tile tile = tile_of_group();
    float scale = score_scale();
    UNROLLED(i, 8)
        sums[i] = mat2x4(0);
    [[dont_unroll]] for (uint first_key = 0; first_key < p.keys; first_key += KEYS) {
        find_scores(tile, first_key);
        scale_scores(tile, first_key, scale);
        take_softmax();
        add_values(tile, first_key);
    }

    total = reduce_across(total, true);
    float gain = value_scale();
    UNROLLED(i, 8)
        sums[i] *= gain / total[i / 4][i % 4];
    ROLLED(i, 16)
        store(tile, tile.query + row_of(i / 2), col_of(i % 2 * 4), pick(sums, i));
    finish_output();
}
