/* Products without matrix cores. Both operands are staged in shared memory as f32, DEPTH columns at
 * a time and column by column, and each thread keeps 8 x 8 of the sums in registers. The kernel
 * first defines LEFT_ROWS and RIGHT_ROWS: how many rows of each operand a workgroup takes. */
const uint DEPTH = 16;

layout(constant_id = 12) const uint UNROLL = 1; /* divides DEPTH */

const uint RIGHT_AT = DEPTH * LEFT_ROWS / 4;
shared vec4 staged[RIGHT_AT + DEPTH * RIGHT_ROWS / 4];

/* Four neighbouring threads take 2 x 2 places, which halves what they read of either operand. */
const uint THREADS_ACROSS = RIGHT_ROWS / 8;
uint down = THREADS_ACROSS == 1 ? THREAD : THREAD / (2 * THREADS_ACROSS) * 2 + THREAD / 2 % 2;
uint across = THREADS_ACROSS == 1 ? 0 : THREAD % (2 * THREADS_ACROSS) / 4 * 2 + THREAD % 2;

/* A thread's 8 rows or columns are two runs of 4, half a tile apart, so that neighbouring threads
 * read neighbouring words. */
uint row_of(uint i) {
    return i / 4 * (LEFT_ROWS / 2) + down * 4 + i % 4;
}

uint col_of(uint j) {
    return j / 4 * (RIGHT_ROWS / 2) + across * 4 + j % 4;
}

/* Where those runs lie in staged column k. */
uint left_at(uint k, uint run) {
    return k * (LEFT_ROWS / 4) + run * (LEFT_ROWS / 8) + down;
}

uint right_at(uint k, uint run) {
    return RIGHT_AT + k * (RIGHT_ROWS / 4) + run * (RIGHT_ROWS / 8) + across;
}

/* In each turn, a thread moves half the DEPTH columns of one row. */
const uint LEFT_TURNS = (2 * LEFT_ROWS + THREADS - 1) / THREADS;
const uint RIGHT_TURNS = (2 * RIGHT_ROWS + THREADS - 1) / THREADS;
uvec4 next_left[LEFT_TURNS], next_right[RIGHT_TURNS];

bool has_turn(uint turn, uint rows) {
    return (turn + 1) * THREADS <= 2 * rows || turn * THREADS + THREAD < 2 * rows;
}

uvec4 fetch_turn(uint turn, uint rows, uint64_t address, uint col) {
    uint item = turn * THREADS + THREAD;
    return UVEC4_AT(address, quarter_at(item % rows, col % PANEL / 8 + item / rows));
}

void stage_turn(uint turn, uint rows, uint at, uvec4 words) {
    uint item = turn * THREADS + THREAD, row = item % rows;
    at += item / rows * 8 * (rows / 4) + row / 4;
    UNROLLED(k, 8)
        staged[at + k * (rows / 4)][row % 4] = unpack_pair(words[k / 2])[k % 2];
}

/* Both read DEPTH columns from `col` of the panel rows at `address`, to be staged later. */
void fetch_left(uint64_t address, uint col) {
    UNROLLED(i, LEFT_TURNS)
        if (has_turn(i, LEFT_ROWS))
            next_left[i] = fetch_turn(i, LEFT_ROWS, address, col);
}

void fetch_right(uint64_t address, uint col) {
    UNROLLED(i, RIGHT_TURNS)
        if (has_turn(i, RIGHT_ROWS))
            next_right[i] = fetch_turn(i, RIGHT_ROWS, address, col);
}

void stage_left() {
    UNROLLED(i, LEFT_TURNS)
        if (has_turn(i, LEFT_ROWS))
            stage_turn(i, LEFT_ROWS, 0, next_left[i]);
}

void stage_right() {
    UNROLLED(i, RIGHT_TURNS)
        if (has_turn(i, RIGHT_ROWS))
            stage_turn(i, RIGHT_ROWS, RIGHT_AT, next_right[i]);
}

void add_outer_product(inout mat2x4 sums[8], uint k) {
    mat2x4 rows = mat2x4(staged[left_at(k, 0)], staged[left_at(k, 1)]);
    mat2x4 cols = mat2x4(staged[right_at(k, 0)], staged[right_at(k, 1)]);
    UNROLLED(i, 8)
        UNROLLED(run, 2)
            sums[i][run] = fma(vec4(rows[i / 4][i % 4]), cols[run], sums[i][run]);
}

/* Adds the product of what is staged, and waits until more may be. */
void multiply(inout mat2x4 sums[8]) {
    ROLLED(turn, DEPTH / UNROLL)
        UNROLLED(k, UNROLL)
            add_outer_product(sums, turn * UNROLL + k);
    barrier();
}

/* Run i % 2 of row i / 2. Indexing by a variable would move the sums out of their registers. */
vec4 pick(mat2x4 sums[8], uint i) {
    vec4 run = sums[0][0];
    UNROLLED(each, 16)
        run = each == i ? sums[each / 2][each % 2] : run;
    return run;
}
