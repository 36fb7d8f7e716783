/* attention, on any cooperative matrices. Contract: attention.glsl.
 * Tiling:   M queries per subgroup, 32 keys per step. Scores pass through the subgroup's window,
 *           where each lane takes the softmax of part of one row.
 * Requires: M to 16 * M lanes, and one subgroup per workgroup: subgroups rescale at different
 *           times, and lavapipe loses the work of those that pass more barriers than the rest. */
#version 460
#include "coop.glsl"
#include "attention.glsl"
#include "fragments.glsl"

const uint PARTS = LANES / M, PART_KEYS = PANEL / PARTS;
const uint WEIGHTS_PITCH = 20; /* in pairs */

/* The running maximum moves only when a score passes it by this much. Weights up to 2^8 are as
 * exact as those up to 1, and most rescaling is saved. */
const float SLACK = 8;

shared uint weight_pairs[M * WEIGHTS_PITCH];

Sums sums[CHUNK / N];
uint row = LANE % M, part = LANE / M;

void show_scores(Tile tile, uint first_key) {
    Sums scores[PANEL / N];
    UNROLLED(j, PANEL / N)
        scores[j] = Sums(0);
    ROLLED(panel, HEAD / PANEL) {
        uint64_t queries = q_panel(tile, panel, tile.query), keys = k_panel(tile, panel, first_key);
        ROLLED(step, PANEL / K) {
            Left q = load_left(queries, 0, step * K);
            UNROLLED(j, PANEL / N)
                scores[j] = coopMatMulAdd(q, load_right(keys, j * N, step * K), scores[j]);
        }
    }
    UNROLLED(j, PANEL / N)
        show(scores[j], 0, j * N);
    sync_window();
}

/* Multiplies each row of the sums by the factor that its lanes give. */
void scale_rows(float factor) {
    sync_window();
    for (uint col = part; col < N; col += PARTS)
        windows[window_at(row, col)] = factor;
    sync_window();
    Sums factors;
    coopMatLoad(factors, windows, window_at(0, 0), WINDOW_PITCH, ROW_MAJOR);
    UNROLLED(j, CHUNK / N)
        sums[j] *= factors;
    sync_window();
}

void add_values(Tile tile, uint first_key) {
    sync_window();
    uint64_t values = v_panel(tile, first_key);
    ROLLED(step, PANEL / K) {
        Left weights;
        coopMatLoad(weights, weight_pairs, step * K / 2, WEIGHTS_PITCH, ROW_MAJOR);
        UNROLLED(j, CHUNK / N)
            sums[j] = coopMatMulAdd(weights, load_right(values, j * N, step * K), sums[j]);
    }
}

void write_results(Tile tile, float total) {
    for (uint apart = M; apart < LANES; apart *= 2)
        total += subgroupShuffleXor(total, apart);
    scale_rows(value_scale() / total);
    ROLLED(j, CHUNK / N) {
        UNROLLED(each, CHUNK / N)
            if (each == j)
                show(sums[each], 0, 0);
        sync_window();
        for (uint col = part * 4; col < N; col += PARTS * 4)
            store(tile, tile.query + row, j * N + col, shown(row, col));
        sync_window();
    }
}

void main() {
    if (!start_output())
        return;
    Tile tile = tile_of_group();
    float scale = score_scale(), top = NEVER, total = 0;
    UNROLLED(j, CHUNK / N)
        sums[j] = Sums(0);

    for (uint first_key = 0; first_key < p.keys; first_key += PANEL) {
        show_scores(tile, first_key);
        float scores[PART_KEYS], peak = top;
        UNROLLED(i, PART_KEYS) {
            uint key = part * PART_KEYS + i;
            float score = windows[window_at(row, key)] * scale;
            scores[i] = biased(score, tile, tile.query + row, first_key + key);
            peak = max(peak, scores[i]);
        }
        /* Rows past the last hold anything, and must not sway how the others round. */
        if (subgroupAny(peak > top + SLACK && tile.query + row < p.queries)) {
            for (uint apart = M; apart < LANES; apart *= 2)
                peak = max(peak, subgroupShuffleXor(peak, apart));
            float fade = exp2(top - peak);
            scale_rows(fade);
            total *= fade;
            top = peak;
        }
        UNROLLED(i, PART_KEYS / 2) {
            vec2 weights = exp2(vec2(scores[2 * i], scores[2 * i + 1]) - top);
            total += weights.x + weights.y;
            weight_pairs[row * WEIGHTS_PITCH + part * PART_KEYS / 2 + i] = pack_pair(weights);
        }
        add_values(tile, first_key);
    }
    write_results(tile, total);
    finish_output();
}
