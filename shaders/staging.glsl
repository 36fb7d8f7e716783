/* The shared memory that fragments are loaded from and stored to: SHARED quarters, which the kernel
 * defines first. Its elements are half as long, as are the shortest rows of int8 fragments. So it
 * must be the kernel's only shared variable: after another, its quarters may be misaligned. */
shared uvec2 memory[SHARED * 2];

const uint STEP_BYTES = INT8 ? K : 2 * K, STEPS = ROW_BYTES / STEP_BYTES; /* of K columns */

void set_quarter(uint at, uvec4 words) {
    memory[at * 2] = words.xy;
    memory[at * 2 + 1] = words.zw;
}

/* A thread's quarter in one of the turns that copy `count`. Spare threads repeat the last: a load
 * behind a branch makes NVIDIA's compiler wait for it. */
uint quarter_in_turn(uint turn, uint count) {
    return (turn + 1) * THREADS <= count ? turn * THREADS + THREAD
                                         : min(turn * THREADS + THREAD, count - 1);
}

/* The same, in shared memory. */
uint place_in_turn(uint turn, uint count, uint group) {
    return (turn + 1) * THREADS <= count ? PADDED(turn * THREADS, group) + PADDED(THREAD, group)
                                         : PADDED(quarter_in_turn(turn, count), group);
}

/* Both load fragment i of the rows from `row` of the panel that is staged `at`. */
Left staged_left(uint at, uint group, uint row, uint i, uint step) {
    Left fragment;
    at += PADDED((row + i % group) * 4, group) + PADDED(i / group * group * M * 4, group);
    coopMatLoad(fragment, memory, at * 2 + step * STEP_BYTES / 8, 8 * group + 2, ROW_MAJOR);
    return fragment;
}

Right staged_right(uint at, uint group, uint row, uint i, uint step) {
    Right fragment;
    at += PADDED((row + i % group) * 4, group) + PADDED(i / group * group * N * 4, group);
    coopMatLoad(fragment, memory, at * 2 + step * STEP_BYTES / 8, 8 * group + 2, COLUMN_MAJOR);
    return fragment;
}

/* Lanes see sums as rows of floats, `pitch` quarters apart. These are the rows' fragment j. */
void store_sums(Sums fragment, uint at, uint pitch, uint j) {
    coopMatStore(FLOATS(M, N)(fragment), memory, at * 2 + j * N / 2, pitch * 2, ROW_MAJOR);
}

FLOATS(M, N) load_sums(uint at, uint pitch, uint j) {
    FLOATS(M, N) fragment;
    coopMatLoad(fragment, memory, at * 2 + j * N / 2, pitch * 2, ROW_MAJOR);
    return fragment;
}

/* The two elements that hold four columns from `col` of such a row. */
uvec2 elements_of_run(uint at, uint group, uint col) {
    return group == 1 ? at * 2 + col / 2 + uvec2(0, 1)
                      : at * 2 + col / (2 * N) * N + col % (2 * N) / 4 + uvec2(0, N / 2);
}

vec4 load_run(uint at, uint group, uint col) {
    uvec2 elements = elements_of_run(at, group, col);
    vec4 run = uintBitsToFloat(uvec4(memory[elements.x], memory[elements.y]));
    return group == 1 ? run : run.xzyw;
}

void store_run(uint at, uint group, uint col, vec4 run) {
    uvec2 elements = elements_of_run(at, group, col);
    uvec4 words = floatBitsToUint(group == 1 ? run : run.xzyw);
    memory[elements.x] = words.xy;
    memory[elements.y] = words.zw;
}
