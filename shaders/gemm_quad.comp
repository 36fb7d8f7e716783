/* gemm, on cooperative matrices of a known layout. Contract: gemm.glsl.
 * Data:     plain rows of x fill the registers of a right operand.
 * Tiling:   DOWN fragments of x by 16 * ACROSS columns of the result per subgroup, UNROLL slices at
 *           a time: while one subgroup waits for its loads, another multiplies. No shared memory.
 * Requires: even DOWN and ACROSS; subgroups that cover TILE_ROWS x TILE_COLS exactly; a number of
 *           slices per frame that UNROLL divides. */
#version 460
#define PRODUCT GEMM_PRODUCT
#include "coop.glsl"
#include "gemm.glsl"
#include "quad.glsl"
#include "gemm_quad.glsl"

void add_slice(uint frame, uint slice, uvec2 origin) {
    uint64_t weights = lane_weights(frame, slice, origin.y);
    uint64_t x = x_slice(p.frames[frame] + LANE_OFFSET(X), slice, origin.x);
    uint x_words[DOWN * X_SIZE], w_words[W_FRAGMENTS * W_SIZE];
    EACH(i, DOWN)
        LOAD_ROWS(X, x_words, i * X_SIZE, 0, x + i * X_HEIGHT * ROW_BYTES)
    EACH(vector, W_FRAGMENTS * W_SIZE / 4)
        LOAD_WEIGHTS(w_words, 0, weights, vector)
    EACH(step, STEPS) {
        W_Fragment w[W_FRAGMENTS];
        EACH(j, W_FRAGMENTS)
            FILL(W, w[j], w_words, j * W_SIZE, step)
        EACH(i, DOWN) {
            X_Fragment values;
            FILL(X, values, x_words, i * X_SIZE, step)
            EACH(j, W_FRAGMENTS)
                MULTIPLY_ADD(sums[i * W_FRAGMENTS + j], values, w[j]);
        }
    }
}

void main() {
    if (!start_output())
        return;
    const uint SUBGROUPS_DOWN = TILE_ROWS / (DOWN * X_HEIGHT);
    uvec2 origin = tile_origin() + uvec2(gl_SubgroupID % SUBGROUPS_DOWN * DOWN * X_HEIGHT,
                                         gl_SubgroupID / SUBGROUPS_DOWN * ACROSS * 16);
    clear_sums();
    [[dont_unroll]] for (uint frame = 0; frame < p.frame_count; frame++) {
        if (p.frames[frame] == 0)
            continue;
        float rescale = enter_frame(p.frames[frame]);
        if (!BF16)
            EACH(i, DOWN * W_FRAGMENTS)
                SCALE(sums[i], rescale);
        uint last = slices_per_frame() - 1;
        [[dont_unroll]] for (uint slice = 0; slice <= last; slice += UNROLL)
            EACH(i, UNROLL)
                add_slice(frame, slice + i, origin);
    }
    write_results(origin, final_scale());
    finish_output();
}
