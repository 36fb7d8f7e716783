/* What the two quad GEMM kernels share. The weights are the left operand, packed in the order of
 * its registers, and x the right. */
layout(constant_id = 10) const uint DOWN = 4;   /* fragments of x */
layout(constant_id = 11) const uint ACROSS = 4; /* times 16 outputs */
layout(constant_id = 12) const uint UNROLL = 1;

const uint GROUPS = ACROSS / 2, W_FRAGMENTS = GROUPS * GROUP_FRAGMENTS;

Sums sums[DOWN * W_FRAGMENTS];

void clear_sums() {
    UNROLLED(i, DOWN * W_FRAGMENTS)
        CLEAR(sums[i], Sums);
}

uint64_t lane_weights(uint frame, uint slice, uint col) {
    return weights_slice(frame, slice, col) + by_lane(PACKED_LANE) * 16;
}

/* Loads four words of the lane's arrays of weights, which begin at `first`. */
#define LOAD_WEIGHTS(words, first, address, vector)                                                \
    {                                                                                              \
        uvec4 four_ = UVEC4_AT(address, (vector) * PACKED_LANES);                                  \
        UNROLLED(i_, 4)                                                                            \
            words[(first) + (vector) * 4 + i_] = four_[i_];                                        \
    }

/* Two fragments of x at a time, with all loads before the first store. */
void write_results(uvec2 origin, float scale) {
    const uint ROWS = 2 * SUMS_ROWS, RUNS = GROUPS * SUMS_COLS / 4; /* of four columns */
    EACH(pair, DOWN / 2) {
        uint rows[ROWS], cols[RUNS];
        vec4 values[ROWS * RUNS];
        UNROLLED(run, RUNS)
            cols[run] = origin.y + run * 4 / SUMS_COLS * PANEL + sums_col(run * 4 % SUMS_COLS);
        EACH(n, ROWS) {
            uint i = pair * 2 + n / SUMS_ROWS, r = n % SUMS_ROWS;
            rows[n] = result_row(origin.x + i * X_HEIGHT + sums_row(r));
            EACH(run, RUNS) {
                vec4 four;
                UNROLLED(c, 4)
                    four[c] =
                        SUM_AT(sums, i * GROUPS + run * 4 / SUMS_COLS, r, run * 4 % SUMS_COLS + c);
                values[n * RUNS + run] = finish(rows[n], cols[run], four * scale);
            }
        }
        EACH(n, ROWS)
            EACH(run, RUNS)
                store(rows[n], cols[run], values[n * RUNS + run]);
    }
}
