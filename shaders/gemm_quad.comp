/* gemm, on cooperative matrices in the quad layout. Contract: gemm.glsl.
 * Data:     the weights are the left operand, since they were packed in its register order, and x
 *           the right, whose registers a plain row fills. So the sums come out transposed.
 * Tiling:   16 * DOWN rows by 16 * ACROSS columns of the result per subgroup. Each register is
 *           refilled from the next slice as soon as it has been used. No shared memory.
 * Requires: an even ACROSS; subgroups that cover TILE_ROWS x TILE_COLS exactly. */
#version 460
#include "coop.glsl"
#include "gemm.glsl"
#include "quad.glsl"

layout(constant_id = 10) const uint DOWN = 4;
layout(constant_id = 11) const uint ACROSS = 2;

Sums sums[DOWN * ACROSS];

void add_frame(uint frame, uvec2 origin) {
    uint64_t x = p.frames[frame] + LANE * 16;
    uint last = slices_per_frame() - 1;
    uvec4 weight_words[ACROSS * 2], x_words[DOWN * 2];
    UNROLLED(i, ACROSS * 2)
        weight_words[i] = UVEC4_AT(weights_slice(frame, 0, origin.y) + LANE * 16, i * 32);
    UNROLLED(i, DOWN * 2)
        x_words[i] = UVEC4_AT(x_slice(x, 0, origin.x), i * 32);

    [[dont_unroll]] for (uint slice = 0; slice <= last; slice++) {
        uint next = min(slice + 1, last);
        uint64_t next_weights = weights_slice(frame, next, origin.y) + LANE * 16;
        uint64_t next_x = x_slice(x, next, origin.x);
        UNROLLED(step, 2) {
            Right values[DOWN];
            UNROLLED(i, DOWN)
                values[i] = right_of(step_words(x_words[i * 2], x_words[i * 2 + 1], step));
            if (step == 1)
                UNROLLED(i, DOWN * 2)
                    x_words[i] = UVEC4_AT(next_x, i * 32);
            UNROLLED(j, ACROSS) {
                Left weights = left_of(weight_words[j * 2 + step].xzyw);
                UNROLLED(i, DOWN)
                    sums[i * ACROSS + j] = coopMatMulAdd(weights, values[i], sums[i * ACROSS + j]);
                weight_words[j * 2 + step] = UVEC4_AT(next_weights, (j * 2 + step) * 32);
            }
        }
    }
}

/* Two fragments give a lane four columns in a row, for each of four rows: see pack_weights.comp. */
void write_results(uvec2 origin) {
    float scale = final_scale();
    UNROLLED(i, DOWN) {
        uint rows[4];
        vec4 values[ACROSS * 2];
        UNROLLED(e, 4) {
            rows[e] = result_row(origin.x + i * 16 + PLACE * 2 + e % 2 + e / 2 * 8);
            UNROLLED(pair, ACROSS / 2) {
                uint at = i * ACROSS + pair * 2;
                vec4 four = vec4(sums[at][e], sums[at][e + 4], sums[at + 1][e], sums[at + 1][e + 4]);
                values[pair * 4 + e] = finish(rows[e], origin.y + pair * 32 + QUAD * 4, four * scale);
            }
        }
        UNROLLED(e, 4)
            UNROLLED(pair, ACROSS / 2)
                store(rows[e], origin.y + pair * 32 + QUAD * 4, values[pair * 4 + e]);
    }
}

void main() {
    if (!start_output())
        return;
    const uint SUBGROUPS_DOWN = TILE_ROWS / (DOWN * 16);
    uvec2 origin = tile_origin() + 16 * uvec2(gl_SubgroupID % SUBGROUPS_DOWN * DOWN,
                                              gl_SubgroupID / SUBGROUPS_DOWN * ACROSS);
    UNROLLED(i, DOWN * ACROSS)
        sums[i] = Sums(0);
    [[dont_unroll]] for (uint frame = 0; frame < p.frame_count; frame++) {
        if (p.frames[frame] == 0)
            continue;
        float rescale = enter_frame(p.frames[frame]);
        if (!BF16)
            UNROLLED(i, DOWN * ACROSS)
                sums[i] *= rescale;
        add_frame(frame, origin);
    }
    write_results(origin);
    finish_output();
}
