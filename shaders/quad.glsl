/* Fragments that the lanes fill and read themselves, by quad_layout.glsl. So operands come from
 * wide loads with no shared memory and no barrier, and sums are used in their registers. */
#include "quad_layout.glsl"

#ifdef X_ON_THE_LEFT
#define X_Fragment LEFT(M, K)
#define W_Fragment RIGHT(K, N)
#define MULTIPLY_ADD(sums, x, w) sums = coopMatMulAdd(x, w, sums)
#else
#define X_Fragment RIGHT(K, N)
#define W_Fragment LEFT(M, K)
#define MULTIPLY_ADD(sums, x, w) sums = coopMatMulAdd(w, x, sums)
#endif
#define Sums SUMS(M, N)

#ifndef CLEAR /* tests that emulate other devices' fragments have their own */
#define CLEAR(fragment, Type) fragment = Type(0)
#define SCALE(sums, factor) sums *= factor
#define SCALE_EACH(sums, factors) sums *= factors
#endif

#ifdef INT8_FRAGMENTS
/* Of the forms that were tried, shifting into a zeroed fragment takes the fewest instructions. */
#define ELEMENT_OF(word, i) int8_t((word) >> (i) * 8)
const uint PER_WORD = 4;
#else
#define ELEMENT_OF(word, i) UNPACK_PAIR(word)[i]
const uint PER_WORD = 2;
#endif

const uint STEPS = 16 * PER_WORD / K; /* along a panel */
const uint SUMS_LENGTH = M * N / LANES;

uint by_lane(uint map) {
    return mapped(map, LANE & (LANES - 1));
}

/* Loads the lane's words of its row `r` of an operand, X or W, into the array from `first` on.
 * `address` is that of the row, plus the lane's first word. */
#define LOAD_ROW(operand, words, first, r, address)                                                \
    if (by_index(operand##_WORD, 3) == 3)                                                          \
        LOAD_VECTORS(operand, words, first, r, address, 4)                                         \
    else                                                                                           \
        LOAD_VECTORS(operand, words, first, r, address, 2)
#define LOAD_VECTORS(operand, words, first, r, address, width)                                     \
    UNROLLED(v_, operand##_WORDS / width) {                                                        \
        uint word_ = by_index(operand##_WORD, v_ * width);                                         \
        uvec##width vector_ = UVEC##width##_AT(address, word_ / width);                            \
        UNROLLED(i_, width)                                                                        \
            words[(first) + (v_ * width + i_) * operand##_ROWS + (r)] = vector_[i_];               \
    }

/* The same for a fragment's rows, from the lane's row `first_row` on. `address` is that of the
 * fragment, or in w of its group, plus LANE_OFFSET. */
#define LOAD_ROWS(operand, words, first, first_row, address)                                       \
    EACH(r_, operand##_ROWS) {                                                                     \
        uint64_t row_ = (address) + by_index(operand##_ROW, (first_row) + r_) * ROW_BYTES;         \
        LOAD_ROW(operand, words, first, r_, row_)                                                  \
    }
#define LANE_OFFSET(operand) (by_lane(operand##_ROW) * ROW_BYTES + by_lane(operand##_WORD) * 4)

/* Fills one step's fragment from the lane's array. */
#define FILL(operand, fragment, words, first, step)                                                \
    {                                                                                              \
        CLEAR(fragment, operand##_Fragment);                                                       \
        uint shift_ = by_lane(operand##_ELEMENT) * (32 / PER_WORD);                                \
        UNROLLED(e_, operand##_LENGTH) {                                                           \
            uint at_ = by_index(operand##_ELEMENT, (step) * operand##_LENGTH + e_);                \
            fragment[e_] = ELEMENT_OF(words[(first) + at_ / PER_WORD] >> shift_, at_ % PER_WORD);  \
        }                                                                                          \
    }

/* The lane's row `r` and column `c` of the sums of a group, in an array of groups. */
#define SUM_AT(sums, group, r, c)                                                                  \
    sums[(group) * GROUP_FRAGMENTS + sum_index(r, c) / SUMS_LENGTH][sum_index(r, c) % SUMS_LENGTH]

uint sum_index(uint r, uint c) {
    return by_index(SUMS_ELEMENT, c * SUMS_ROWS + r);
}

/* Which row of a fragment, and which column of a group, those are. */
uint sums_row(uint r) {
    return by_lane(SUMS_ROW) + by_index(SUMS_ROW, r);
}

uint sums_col(uint c) {
    return by_lane(SUMS_COL) + by_index(SUMS_COL, c);
}
