/* gemm of int8 operands, on cooperative matrices of a known layout. Contract: gemm.glsl.
 * Data:     on NVIDIA's GPUs, filling an int8 fragment from registers costs six instructions a
 *           word. So only the weights are filled, and x, which all subgroups read, passes through
 *           shared memory.
 * Tiling:   all TILE_ROWS by 16 * ACROSS columns of the result per subgroup, UNROLL slices at a
 *           time. The next slices of both are fetched while these are multiplied.
 * Requires: a linear layer, whose slices UNROLL divides; TILE_ROWS of DOWN fragments; room in
 *           shared memory for one buffer. */
#version 460
#define PRODUCT INT8_PRODUCT
#include "coop.glsl"
#include "gemm.glsl"
#include "quad.glsl"
#include "gemm_quad.glsl"

layout(constant_id = 18) const uint SHARED_BYTES = 32768;

/* In uvec4s. Each step begins at a whole one, and one more keeps rows on different banks. */
const uint STEP_PITCH = (K + 15) / 16, PITCH = STEPS * STEP_PITCH + 1;
const uint COPIES = K < 16 ? 2 : 1; /* of a piece that has two steps */
const uint PIECES = TILE_ROWS * 4, LOADS = (PIECES + THREADS - 1) / THREADS; /* per slice */

/* A second buffer saves a barrier. That pays if the workgroup has its core to itself. */
const uint BUFFER_ROWS = UNROLL * TILE_ROWS;
const bool FITS_TWICE = 2 * BUFFER_ROWS * PITCH * 16 <= SHARED_BYTES;
const uint BUFFERS = THREADS > 4 * LANES ? (FITS_TWICE ? 2 : 1) : 1;

shared uvec4 staged[BUFFERS * BUFFER_ROWS * PITCH];
uint first_staged_row = 0;

const uint SLICE_WORDS = W_FRAGMENTS * W_SIZE;

uvec4 fetched[UNROLL * LOADS];
uint w_words[UNROLL * SLICE_WORDS];

bool moves_x() {
    return THREADS <= PIECES || THREAD < PIECES;
}

void fetch(uint first_slice, uint row) {
    if (!moves_x())
        return;
    UNROLLED(t, UNROLL) {
        uint64_t x = x_slice(p.frames[0] + THREAD * 16, first_slice + t, row);
        UNROLLED(i, LOADS)
            fetched[t * LOADS + i] = UVEC4_AT(x, i * THREADS);
    }
}

/* Those words that no step after this one needs. */
void fetch_weights(uint first_slice, uint t, uint step, uint col) {
    const uint VECTORS = W_SIZE / 4, PER_STEP = (VECTORS + STEPS - 1) / STEPS;
    uint first = step * VECTORS / STEPS;
    if (first == (step + 1) * VECTORS / STEPS)
        return;
    uint64_t weights = lane_weights(0, first_slice + t, col);
    EACH(j, W_FRAGMENTS)
        UNROLLED(i, PER_STEP)
            LOAD_WEIGHTS(w_words, t * SLICE_WORDS, weights, j * VECTORS + first + i)
}

void stage() {
    if (BUFFERS == 1)
        barrier();
    else
        first_staged_row = BUFFER_ROWS - first_staged_row;
    if (moves_x())
        UNROLLED(i, UNROLL * LOADS) {
            uint piece = i / LOADS * PIECES + i % LOADS * THREADS + THREAD;
            uint row = first_staged_row + piece / 4;
            UNROLLED(copy, COPIES)
                staged[row * PITCH + THREAD % 4 * COPIES + copy] =
                    copy == 0 ? fetched[i] : fetched[i].zwxy;
        }
    barrier();
}

void add_step(uint t, uint step, uint next_slice, uint col) {
    W_Fragment w[W_FRAGMENTS];
    EACH(j, W_FRAGMENTS)
        FILL(W, w[j], w_words, t * SLICE_WORDS + j * W_SIZE, step)
    fetch_weights(next_slice, t, step, col);
    EACH(i, DOWN) {
        X_Fragment values;
        uint row = first_staged_row + t * TILE_ROWS + i * X_HEIGHT;
        coopMatLoad(values, staged, row * PITCH + step * STEP_PITCH, PITCH, COLUMN_MAJOR);
        EACH(j, W_FRAGMENTS)
            MULTIPLY_ADD(sums[i * W_FRAGMENTS + j], values, w[j]);
    }
}

void main() {
    if (!start_output())
        return;
    uvec2 origin = tile_origin() + uvec2(0, gl_SubgroupID * ACROSS * 16);
    clear_sums();
    uint slices = slices_per_frame();
    fetch(0, origin.x);
    EACH(i, UNROLL * STEPS)
        fetch_weights(0, i / STEPS, i % STEPS, origin.y);
    stage();
    [[dont_unroll]] for (uint slice = 0; slice < slices; slice += UNROLL) {
        uint next = min(slice + UNROLL, slices - UNROLL);
        fetch(next, origin.x);
        EACH(i, UNROLL * STEPS)
            add_step(i / STEPS, i % STEPS, next, origin.y);
        stage();
    }
    write_results(origin, 1);
    finish_output();
}
