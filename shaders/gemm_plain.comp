/* gemm, plain tier. Contract: gemm.glsl.
 * Tiling:   8 x 8 of the result per thread, so THREADS is TILE_ROWS * TILE_COLS / 64. Half a slice
 *           is multiplied from shared memory while the next is fetched into registers.
 * Requires: Vulkan 1.2 alone: no 16-bit types and no subgroup operations. */
#version 460
#include "gemm.glsl"

const uint LEFT_ROWS = TILE_ROWS, RIGHT_ROWS = TILE_COLS;

#include "plain.glsl"

/* A step is half a slice. The last panel's second halves are left out if they are only padding. */
uint step_after(uint step) {
    return step + (step / 2 / TAPS * PANEL + DEPTH < p.inputs ? 1 : 2);
}

void fetch(uint frame, uint step, uvec2 origin) {
    fetch_left(x_slice(p.frames[frame], step / 2, origin.x), step * DEPTH);
    fetch_right(weights_slice(frame, step / 2, origin.y), step * DEPTH);
}

void main() {
    if (!start_output())
        return;
    uvec2 origin = tile_origin();
    mat2x4 sums[8];
    UNROLLED(i, 8)
        sums[i] = mat2x4(0);

    uint steps = slices_per_frame() * 2;
    ROLLED(frame, p.frame_count) {
        if (p.frames[frame] == 0)
            continue;
        float rescale = enter_frame(p.frames[frame]);
        UNROLLED(i, 8)
            sums[i] *= rescale;
        fetch(frame, 0, origin);
        [[dont_unroll]] for (uint step = 0; step < steps;) {
            stage_left();
            stage_right();
            barrier();
            step = step_after(step);
            if (step < steps)
                fetch(frame, step, origin);
            multiply(sums);
        }
    }

    float scale = final_scale();
    ROLLED(i, 16) {
        uint row = result_row(origin.x + row_of(i / 2)), col = origin.y + col_of(i % 2 * 4);
        store(row, col, finish(row, col, pick(sums, i) * scale));
    }
    finish_output();
}
