/* gemm of int8 operands, on cooperative matrices in the quad layout. Contract: gemm.glsl.
 * Data:     filling an int8 fragment from registers costs six instructions a word. So only the
 *           weights are filled, and x, which all subgroups read, passes through shared memory.
 * Tiling:   all TILE_ROWS by 16 * ACROSS columns of the result per subgroup, TOGETHER slices at a
 *           time. The next slices of x are fetched while these are multiplied.
 * Requires: a linear layer, whose slices TOGETHER divides; TILE_ROWS of 16 * DOWN. */
#version 460
#include "coop.glsl"
#include "gemm.glsl"
#include "quad.glsl"
#include "gemm_quad.glsl"

const uint PITCH = 5; /* a row's four uvec4s, and one that keeps rows on different banks */
const uint LOADS = TILE_ROWS * 4 / THREADS; /* per slice and thread */

shared uvec4 staged[TOGETHER * TILE_ROWS * PITCH];

uvec4 fetched[TOGETHER * LOADS];

void fetch(uint first_slice, uint row) {
    UNROLLED(t, TOGETHER) {
        uint64_t x = x_slice(p.frames[0] + THREAD * 16, first_slice + t, row);
        UNROLLED(i, LOADS)
            fetched[t * LOADS + i] = UVEC4_AT(x, i * THREADS);
    }
}

void stage() {
    UNROLLED(i, TOGETHER * LOADS)
        staged[(i * THREADS / 4 + THREAD / 4) * PITCH + THREAD % 4] = fetched[i];
    barrier();
}

void add_slice(uint slice, uint staged_row, uint col) {
    uint64_t words = weights_slice(0, slice, col) + LANE * 16;
    UNROLLED(step, 2) {
        Left weights[ACROSS];
        UNROLLED(j, ACROSS)
            weights[j] = left_of(UVEC4_AT(words, (j * 2 + step) * 32));
        UNROLLED(i, DOWN) {
            Right values;
            coopMatLoad(values, staged, (staged_row + i * 16) * PITCH + step * 2, PITCH,
                        COLUMN_MAJOR);
            UNROLLED(j, ACROSS)
                sums[j * DOWN + i] = coopMatMulAdd(weights[j], values, sums[j * DOWN + i]);
        }
    }
}

void main() {
    if (!start_output())
        return;
    uvec2 origin = tile_origin() + uvec2(0, gl_SubgroupID * ACROSS * 16);
    UNROLLED(i, ACROSS * DOWN)
        sums[i] = Sums(0);
    uint slices = slices_per_frame();
    fetch(0, origin.x);
    stage();
    [[dont_unroll]] for (uint slice = 0; slice < slices; slice += TOGETHER) {
        fetch(min(slice + TOGETHER, slices - TOGETHER), origin.x);
        UNROLLED(t, TOGETHER)
            add_slice(slice + t, t * TILE_ROWS, origin.y);
        barrier();
        stage();
    }
    UNROLLED(i, RUNS / 4)
        write_results(origin, i * 4, 1);
    finish_output();
}
