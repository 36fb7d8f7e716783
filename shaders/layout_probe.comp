/* layout_probe: the row and column of each element that a lane holds, as a left operand, as a
 * transposed right operand and as sums. Then the lanes fill two operands by what they saw, and
 * write their elements of the product. engine/gpu/layout_probe.c has the buffer's struct.
 * Requires: one subgroup; M and N up to 16, and K up to 32. */
#version 460
#include "coop.glsl"
#include "common.glsl"
#include "operand.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    layout(offset = 64) uint64_t probe;
} p;

layout(constant_id = 2) const uint M = 16;
layout(constant_id = 3) const uint N = 16;
layout(constant_id = 4) const uint K = 16;

const uint MOST_LENGTH = 32, SLOTS = 64 * MOST_LENGTH;
const uint SAMPLES = 2 * 16 * 32, SAMPLE = 1 + 2 * SLOTS, PRODUCT = SAMPLES + 3 * SAMPLE;

/* Each is two matrices of 16 rows: one of row numbers, and one of column numbers. */
const uint PITCH = 16;
shared uint operand_numbers[2 * 16 * PITCH];
shared sum_type sum_numbers[2 * 16 * PITCH];

uint word_of(uint first, uint stride) {
    return INT8 ? first * 0x01010101 + stride * 0x03020100 : pack_pair(vec2(first, first + stride));
}

void record(uint use, uint length, uint e, uvec2 place) {
    uint at = SAMPLES + use * SAMPLE;
    UINT_AT(p.probe, at) = length;
    UNROLLED(i, 2)
        UINT_AT(p.probe, at + 1 + (LANE * MOST_LENGTH + e) * 2 + i) = place[i];
}

#define EACH_ELEMENT(e, fragment) for (uint e = 0; e < min(fragment.length(), MOST_LENGTH); e++)

#define SURVEY(use, Type, numbers, order, then)                                                    \
    {                                                                                              \
        Type rows, cols;                                                                           \
        coopMatLoad(rows, numbers, 0, PITCH, order);                                               \
        coopMatLoad(cols, numbers, 16 * PITCH, PITCH, order);                                      \
        EACH_ELEMENT(e, rows) {                                                                    \
            uvec2 place = uvec2(float(rows[e]), float(cols[e]));                                   \
            record(use, rows.length(), e, place);                                                  \
            then;                                                                                  \
        }                                                                                          \
    }

element value_at(uint use, uvec2 place) {
    return element(FLOAT_AT(p.probe, (use * 16 + place.x % 16) * 32 + place.y % 32));
}

void main() {
    for (uint i = LANE; i < 16 * PITCH; i += THREADS) {
        operand_numbers[i] = word_of(i / PITCH, 0);
        operand_numbers[16 * PITCH + i] = word_of(i % PITCH * (INT8 ? 4 : 2), 1);
        sum_numbers[i] = sum_type(i / PITCH);
        sum_numbers[16 * PITCH + i] = sum_type(i % PITCH);
    }
    barrier();
    LEFT(M, K) left;
    RIGHT(K, N) right;
    SUMS(M, N) sums;
    SURVEY(0, LEFT(M, K), operand_numbers, ROW_MAJOR, left[e] = value_at(0, place))
    SURVEY(1, RIGHT(K, N), operand_numbers, COLUMN_MAJOR, right[e] = value_at(1, place))
    SURVEY(2, SUMS(M, N), sum_numbers, ROW_MAJOR, sums[e] = sum_type(0))
    sums = coopMatMulAdd(left, right, sums);
    EACH_ELEMENT(e, sums)
        FLOAT_AT(p.probe, PRODUCT + LANE * MOST_LENGTH + e) = float(sums[e]);
}
