/* gemm, on any cooperative matrices. Contract: gemm.glsl.
 * Tiling:   DOWN x ACROSS fragments per subgroup. One slice is multiplied from shared memory while
 *           the next is fetched into registers. Taps that lie side by side share their rows of x.
 * Requires: an even DOWN; subgroups that cover TILE_ROWS x TILE_COLS exactly. */
#version 460
#include "coop.glsl"
#include "gemm.glsl"
#include "fragments.glsl"

layout(constant_id = 10) const uint DOWN = 4;
layout(constant_id = 11) const uint ACROSS = 4;

const uint TAPS_ACROSS = STENCIL == SQUARE ? 3 : STENCIL == DOUBLING ? 2 : 1;
const uint X_QUARTERS = (TILE_ROWS + TAPS_ACROSS - 1) * 4, WEIGHT_QUARTERS = TILE_COLS * 4;
const uint X_TURNS = (X_QUARTERS + THREADS - 1) / THREADS;
const uint WEIGHT_TURNS = (WEIGHT_QUARTERS + THREADS - 1) / THREADS;
const uint X_GROUP = 2, WEIGHT_GROUP = 2 - ACROSS % 2;
const uint WEIGHTS_AT = PADDED(X_QUARTERS, X_GROUP);
const uint STAGED = WEIGHTS_AT + PADDED(WEIGHT_QUARTERS, WEIGHT_GROUP);

/* After the last slice, each subgroup's results pass through a window of M rows. */
const uint RUNS = ACROSS * N / 4, WINDOW_PITCH = RUNS + 2, WINDOW = M * WINDOW_PITCH;
const uint SHARED = STAGED > SUBGROUPS * WINDOW ? STAGED : SUBGROUPS * WINDOW;

#include "staging.glsl"

Sums sums[DOWN * ACROSS];
uvec4 next_x[X_TURNS], next_weights[WEIGHT_TURNS];

void fetch_x(uint64_t rows) {
    UNROLLED(i, X_TURNS)
        next_x[i] = UVEC4_AT(rows, quarter_in_turn(i, X_QUARTERS));
}

void fetch_weights(uint64_t rows) {
    UNROLLED(i, WEIGHT_TURNS)
        next_weights[i] = UVEC4_AT(rows, quarter_in_turn(i, WEIGHT_QUARTERS));
}

void multiply(uint slice, uint row, uint col) {
    EACH(step, STEPS) {
        if (SOFTWARE && slice / TAPS * PANEL + step * STEP_BYTES / 2 >= p.inputs)
            break; /* only padding */
        Right weights[ACROSS];
        EACH(j, ACROSS)
            weights[j] = staged_right(WEIGHTS_AT, WEIGHT_GROUP, col, j, step);
        EACH(i, DOWN) {
            Left values = staged_left(0, X_GROUP, row, i, step);
            EACH(j, ACROSS)
                sums[i * ACROSS + j] = coopMatMulAdd(values, weights[j], sums[i * ACROSS + j]);
        }
    }
}

/* The last slice is fetched again rather than skipped: see quarter_in_turn. */
void add_frame(uint frame, uvec2 origin, uvec2 within) {
    uint count = slices_per_frame();
    fetch_x(x_slice(p.frames[frame], 0, origin.x));
    fetch_weights(weights_slice(frame, 0, origin.y));
    [[dont_unroll]] for (uint slice = 0; slice < count; slice += TAPS_ACROSS) {
        UNROLLED(i, X_TURNS)
            set_quarter(place_in_turn(i, X_QUARTERS, X_GROUP), next_x[i]);
        EACH(tap, TAPS_ACROSS) {
            UNROLLED(i, WEIGHT_TURNS)
                set_quarter(WEIGHTS_AT + place_in_turn(i, WEIGHT_QUARTERS, WEIGHT_GROUP),
                            next_weights[i]);
            fetch_weights(weights_slice(frame, min(slice + tap + 1, count - 1), origin.y));
            if (tap == 0)
                fetch_x(x_slice(p.frames[frame], min(slice + TAPS_ACROSS, count - TAPS_ACROSS),
                                origin.x));
            barrier();
            multiply(slice, within.x + tap, within.y);
            barrier();
        }
    }
}

/* A lane finishes a batch of runs, each of four columns, before it stores one: so their loads
 * overlap. Spare lanes repeat the first runs. */
void write_window(uint window, uvec2 origin, float scale) {
    const uint TURNS = (M * RUNS + LANES - 1) / LANES, BATCH = SOFTWARE ? 1 : TURNS;
    ROLLED(batch, TURNS / BATCH) {
        uint rows[BATCH], cols[BATCH];
        vec4 values[BATCH];
        UNROLLED(i, BATCH) {
            uint item = ((batch * BATCH + i) * LANES + LANE) % (M * RUNS);
            uint row = item / RUNS, col = item % RUNS * 4;
            rows[i] = result_row(origin.x + row * X_GROUP);
            cols[i] = origin.y + col;
            values[i] = finish(rows[i], cols[i],
                               load_run(window + row * WINDOW_PITCH, WEIGHT_GROUP, col) * scale);
        }
        UNROLLED(i, BATCH)
            store(rows[i], cols[i], values[i]);
    }
}

void write_results(uvec2 origin) {
    float scale = final_scale();
    uint window = gl_SubgroupID * WINDOW;
    ROLLED(i, DOWN) {
        EACH(each, DOWN * ACROSS)
            if (each / ACROSS == i)
                store_sums(sums[each], window, WINDOW_PITCH, each % ACROSS);
        barrier();
        write_window(window, origin + uvec2(i / X_GROUP * X_GROUP * M + i % X_GROUP, 0), scale);
        barrier();
    }
}

void main() {
    if (!start_output())
        return;
    const uint SUBGROUPS_DOWN = TILE_ROWS / (DOWN * M);
    uvec2 origin = tile_origin();
    uvec2 within = uvec2(gl_SubgroupID % SUBGROUPS_DOWN * DOWN * M,
                         gl_SubgroupID / SUBGROUPS_DOWN * ACROSS * N);
    UNROLLED(i, DOWN * ACROSS)
        sums[i] = Sums(0);
    ROLLED(frame, p.frame_count) {
        if (p.frames[frame] == 0)
            continue;
#ifndef INT8_FRAGMENTS
        float rescale = enter_frame(p.frames[frame]);
        if (!BF16)
            UNROLLED(i, DOWN * ACROSS)
                sums[i] *= rescale;
#endif
        add_frame(frame, origin, within);
    }
    write_results(origin + within);
    finish_output();
}
