/* route: sorts tokens by expert, into tiles of rows that each have one. Reference: rf_onnx_evaluate.
 * Data:     f32. The result is each token's row, then each row's token, then each tile's expert.
 *           Rows and tiles that are left over get token 0 and expert 0.
 * Tiling:   one workgroup.
 * Promises: an expert's rows are in no set order, but a product's rows don't depend on it. */
#version 460
#include "../common.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint tokens, experts, tiles;
    layout(offset = 64) uint64_t result;
    uint64_t choices;
} p;

const uint EXPERT_ROWS = 128, MAX_EXPERTS = 1024, BATCH = 16;

shared uint next_rows[MAX_EXPERTS];

/* Of a thread's next tokens. Their loads overlap. */
void load_experts(uint first, out uint experts[BATCH]) {
    UNROLLED(i, BATCH) {
        int choice = int(FLOAT_AT(p.choices, min(first + i * THREADS, p.tokens - 1)));
        experts[i] = clamp(choice < 0 ? choice + int(p.experts) : choice, 0, int(p.experts) - 1);
    }
}

void synchronize() {
    memoryBarrierBuffer();
    barrier();
}

void main() {
    uint rows = p.tiles * EXPERT_ROWS, experts[BATCH];
    for (uint expert = THREAD; expert < p.experts; expert += THREADS)
        next_rows[expert] = 0;
    for (uint i = THREAD; i < rows + p.tiles; i += THREADS)
        FLOAT_AT(p.result, p.tokens + i) = 0;
    synchronize();
    for (uint first = THREAD; first < p.tokens; first += BATCH * THREADS) {
        load_experts(first, experts);
        UNROLLED(i, BATCH)
            if (first + i * THREADS < p.tokens)
                atomicAdd(next_rows[experts[i]], 1);
    }
    synchronize();
    for (uint expert = 0, tile = 0; THREAD == 0 && expert < p.experts; expert++) {
        uint end = tile + ceil_div(next_rows[expert], EXPERT_ROWS);
        next_rows[expert] = tile * EXPERT_ROWS;
        for (; tile < end; tile++)
            FLOAT_AT(p.result, p.tokens + rows + tile) = expert;
    }
    synchronize();
    for (uint first = THREAD; first < p.tokens; first += BATCH * THREADS) {
        load_experts(first, experts);
        UNROLLED(i, BATCH) {
            uint token = first + i * THREADS;
            if (token < p.tokens) {
                uint row = atomicAdd(next_rows[experts[i]], 1);
                FLOAT_AT(p.result, token) = row;
                FLOAT_AT(p.result, p.tokens + row) = token;
            }
        }
    }
}
