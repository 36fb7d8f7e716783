/* layout_probe: which element of a 16 x 16 matrix each lane holds, as a left operand, as a
 * transposed right operand and as sums. Writes [3][32 lanes][8] row-major indices. In an int8 operand
 * an element is two neighbouring bytes, which hold the index and its complement.
 * Requires: one subgroup of 32 lanes, and 16 x 16 fragments that are 32 bytes deep. */
#version 460
#include "coop.glsl"
#include "common.glsl"
#include "operand.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    layout(offset = 64) uint64_t result;
} p;

shared uint pairs[128];
shared float values[256];

#ifdef INT8_FRAGMENTS
const uint DEPTH = 32;
#define PAIR_FROM(i) (((i) | ((i) + 1) << 16) * 0x101 ^ 0xFF00FF00)
#define INDEX_AT(fragment, e)                                                                      \
    (int(fragment[2 * (e)]) == ~int(fragment[2 * (e) + 1]) ? uint(fragment[2 * (e)]) & 0xFF : ~0u)
#else
const uint DEPTH = 16;
#define PAIR_FROM(i) pack_pair(vec2(i, (i) + 1))
#define INDEX_AT(fragment, e) uint(float(fragment[e]))
#endif

void main() {
    for (uint i = LANE; i < 128; i += 32) {
        pairs[i] = PAIR_FROM(2 * i);
        values[2 * i] = float(2 * i);
        values[2 * i + 1] = float(2 * i + 1);
    }
    barrier();
    LEFT(16, DEPTH) left;
    RIGHT(DEPTH, 16) right;
    SUMS(16, 16) sums;
    FLOATS(16, 16) loaded;
    coopMatLoad(left, pairs, 0, 8, ROW_MAJOR);
    coopMatLoad(right, pairs, 0, 8, COLUMN_MAJOR);
    coopMatLoad(loaded, values, 0, 16, ROW_MAJOR);
    sums = SUMS(16, 16)(loaded);
    if (left.length() != DEPTH / 2 || right.length() != DEPTH / 2 || sums.length() != 8) {
        UINT_AT(p.result, LANE) = ~0u;
        return;
    }
    UNROLLED(e, 8) {
        UINT_AT(p.result, LANE * 8 + e) = INDEX_AT(left, e);
        UINT_AT(p.result, 256 + LANE * 8 + e) = INDEX_AT(right, e);
        UINT_AT(p.result, 512 + LANE * 8 + e) = uint(sums[e]);
    }
}
