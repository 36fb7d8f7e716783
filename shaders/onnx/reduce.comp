/* reduce: combines the elements along one axis of x, and for some modes of y. Contract: step.glsl.
 * Tiling: a power of two of neighbouring threads share an item. */
#version 460
#include "step.glsl"

/* rf_onnx_reduction */
const uint SUM = 0, PRODUCT = 1, LARGEST = 2, FIRST_LARGEST = 3, LAST_LARGEST = 4, DOT = 5,
           SQUARED_DISTANCE = 6, EXP_SUM = 7, PRECEDING = 8, FIND = 9;

layout(constant_id = 12) const uint MODE = SUM;
layout(constant_id = 13) const uint LANES = 1;
layout(constant_id = 14) const uint BATCH = 1; /* if over 1, times LANES it divides the count */

const bool PICKS = MODE >= LARGEST && MODE <= LAST_LARGEST;

shared vec4 totals[THREADS], indices[THREADS];

vec4 total, index = vec4(-1);

void add(vec4 values, vec4 at) {
    if (MODE == PRODUCT) {
        total *= values;
    } else if (PICKS) {
        UNROLLED(i, 4) {
            bool wins_tie = MODE == LAST_LARGEST ? at[i] > index[i] : at[i] < index[i];
            if (index[i] < 0 || values[i] > total[i] ||
                (values[i] == total[i] && at[i] >= 0 && wins_tie)) {
                total[i] = values[i];
                index[i] = at[i];
            }
        }
    } else {
        total += values;
    }
}

vec4 term(Place x, Place y, uint i, vec4 own_index) {
    vec4 a = load(x, i * p.values[2]), at = vec4(i);
    if (MODE < DOT)
        return a;
    vec4 b = load(y, i * p.values[3]), same = vec4(equal(a, b));
    return MODE == DOT                ? a * b
           : MODE == SQUARED_DISTANCE ? (a - b) * (a - b)
           : MODE == EXP_SUM          ? exp(a - b)
           : MODE == FIND             ? same * at
                                      : vec4(greaterThan(a, b)) +
                                            same * vec4(lessThan(at, own_index));
}

void main() {
    uint item = ITEM / LANES, lane = THREAD % LANES, count = item < p.items ? p.values[1] : 0;
    locate(min(item, p.items - 1));
    Place x = place_of(1), y = place_of(MODE >= DOT ? 2 : 1);
    vec4 own_index = MODE == PRECEDING ? load(place_of(3), 0) : vec4(0);

    total = vec4(MODE == PRODUCT ? 1 : PICKS ? -INFINITY : 0);
    [[dont_unroll]] for (uint first = lane; first < count; first += BATCH * LANES)
        UNROLLED(n, BATCH)
            add(term(x, y, first + n * LANES, own_index), vec4(first + n * LANES));
    [[dont_unroll]] for (uint apart = LANES / 2; apart > 0; apart /= 2) {
        if (lane >= apart && lane < 2 * apart) {
            totals[THREAD] = total;
            if (PICKS)
                indices[THREAD] = index;
        }
        barrier();
        if (lane < apart)
            add(totals[THREAD + apart], indices[THREAD + apart]);
    }
    if (lane == 0 && item < p.items)
        finish(MODE == FIRST_LARGEST || MODE == LAST_LARGEST ? index : total);
}
