/* gemm, on cooperative matrices in the quad layout. Contract: gemm.glsl.
 * Data:     the weights are the left operand, since they were packed in its register order, and x
 *           the right, whose registers a plain row fills. So the sums come out transposed.
 * Tiling:   16 * DOWN rows by 16 * ACROSS columns of the result per subgroup, TOGETHER slices at a
 *           time: while one subgroup waits for its loads, another multiplies. No shared memory.
 * Requires: even DOWN and ACROSS; subgroups that cover TILE_ROWS x TILE_COLS exactly; a number of
 *           slices per frame that TOGETHER divides. */
#version 460
#include "coop.glsl"
#include "gemm.glsl"
#include "quad.glsl"

layout(constant_id = 10) const uint DOWN = 4;
layout(constant_id = 11) const uint ACROSS = 4;
layout(constant_id = 12) const uint TOGETHER = 1;

const uint RUNS = DOWN * 2; /* of 8 rows */

Sums sums[RUNS * ACROSS];

void add_slice(uint frame, uint slice, uvec2 origin) {
    uint64_t weights = weights_slice(frame, slice, origin.y) + LANE * 16;
    uint64_t x = x_slice(p.frames[frame] + LANE * 16, slice, origin.x);
    uvec4 x_words[RUNS], weight_words[ACROSS * 2];
    UNROLLED(i, RUNS)
        x_words[i] = UVEC4_AT(x, i * 32);
    UNROLLED(i, ACROSS * 2)
        weight_words[i] = UVEC4_AT(weights, i * 32);
    UNROLLED(step, 2)
        UNROLLED(j, ACROSS)
            UNROLLED(i, RUNS)
                sums[i * ACROSS + j] = coopMatMulAdd(left_of(weight_words[j * 2 + step]),
                                                     right_of(x_words[i], step), sums[i * ACROSS + j]);
}

/* Of 32 rows, a lane has 8. Two fragments give it four columns in a row: see pack_weights.comp. */
void write_results(uvec2 origin, uint first_run, float scale) {
    uint rows[8];
    vec4 values[ACROSS * 4];
    UNROLLED(n, 8) {
        uint run = first_run + n / 2, e = n % 2;
        rows[n] = result_row(origin.x + run * 8 + PLACE * 2 + e);
        UNROLLED(pair, ACROSS / 2) {
            uint at = run * ACROSS + pair * 2;
            vec4 four = vec4(sums[at][e], sums[at][e + 2], sums[at + 1][e], sums[at + 1][e + 2]);
            values[pair * 8 + n] = finish(rows[n], origin.y + pair * 32 + QUAD * 4, four * scale);
        }
    }
    UNROLLED(n, 8)
        UNROLLED(pair, ACROSS / 2)
            store(rows[n], origin.y + pair * 32 + QUAD * 4, values[pair * 8 + n]);
}

void main() {
    if (!start_output())
        return;
    const uint SUBGROUPS_DOWN = TILE_ROWS / (DOWN * 16);
    uvec2 origin = tile_origin() + 16 * uvec2(gl_SubgroupID % SUBGROUPS_DOWN * DOWN,
                                              gl_SubgroupID / SUBGROUPS_DOWN * ACROSS);
    UNROLLED(i, RUNS * ACROSS)
        sums[i] = Sums(0);
    [[dont_unroll]] for (uint frame = 0; frame < p.frame_count; frame++) {
        if (p.frames[frame] == 0)
            continue;
        float rescale = enter_frame(p.frames[frame]);
        if (!BF16)
            UNROLLED(i, RUNS * ACROSS)
                sums[i] *= rescale;
        uint last = slices_per_frame() - 1;
        [[dont_unroll]] for (uint slice = 0; slice <= last; slice += TOGETHER)
            UNROLLED(i, TOGETHER)
                add_slice(frame, slice + i, origin);
    }
    float scale = final_scale();
    UNROLLED(i, RUNS / 4)
        write_results(origin, i * 4, scale);
    finish_output();
}
