/* gemm, on any cooperative matrices. Contract: gemm.glsl.
 * Tiling:   DOWN x ACROSS fragments per subgroup, loaded straight from the operands' panels.
 * Requires: subgroups that cover TILE_ROWS x TILE_COLS exactly. */
#version 460
#include "coop.glsl"
#include "gemm.glsl"
#include "fragments.glsl"

layout(constant_id = 10) const uint DOWN = 4;
layout(constant_id = 11) const uint ACROSS = 2;

void main() {
    if (!start_output())
        return;
    const uint SUBGROUPS_DOWN = TILE_ROWS / (DOWN * M);
    uvec2 origin = tile_origin() + uvec2(gl_SubgroupID % SUBGROUPS_DOWN * DOWN * M,
                                         gl_SubgroupID / SUBGROUPS_DOWN * ACROSS * N);
    Sums sums[DOWN * ACROSS];
    UNROLLED(i, DOWN * ACROSS)
        sums[i] = Sums(0);

    for (uint frame = 0; frame < p.frame_count; frame++) {
        uint64_t x = p.frames[frame];
        if (x == 0)
            continue;
#ifndef INT8_FRAGMENTS
        float rescale = enter_frame(x);
        UNROLLED(i, DOWN * ACROSS)
            sums[i] *= rescale;
#endif
        for (uint slice = 0; slice < slices_per_frame(); slice++) {
            uint64_t rows = x_slice(x, slice, origin.x);
            uint64_t cols = weights_slice(frame, slice, origin.y);
            uint depth = min(PANEL, p.inputs - slice / TAPS * PANEL);
            for (uint k = 0; k < depth; k += INT8 ? K / 2 : K) {
                Right weights[ACROSS];
                UNROLLED(j, ACROSS)
                    weights[j] = load_right(cols, j * N, k);
                UNROLLED(i, DOWN) {
                    Left values = load_left(rows, i * M, k);
                    UNROLLED(j, ACROSS)
                        sums[i * ACROSS + j] =
                            coopMatMulAdd(values, weights[j], sums[i * ACROSS + j]);
                }
            }
        }
    }

    float scale = final_scale();
    const uint RUNS = ACROSS * N / 4; /* of four columns, in a row of the window */
    ROLLED(i, DOWN) {
        UNROLLED(each, DOWN * ACROSS)
            if (each / ACROSS == i)
                show(sums[each], 0, each % ACROSS * N);
        sync_window();
        [[dont_unroll]] for (uint item = LANE; item < M * RUNS; item += LANES) {
            uint row = result_row(origin.x + i * M + item / RUNS), col = origin.y + item % RUNS * 4;
            store(row, col, finish(row, col, shown(item / RUNS, item % RUNS * 4) * scale));
        }
        sync_window();
    }
    finish_output();
}
