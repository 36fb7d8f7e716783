/* layout_probe: which element of a 16 x 16 matrix each lane holds, as a left operand, as a
 * transposed right operand and as sums. Writes [3][32 lanes][8] row-major indices.
 * Requires: one subgroup of 32 lanes, and 16 x 16 x 16 fragments. */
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

void main() {
    for (uint i = LANE; i < 128; i += 32) {
        pairs[i] = pack_pair(vec2(2 * i, 2 * i + 1));
        values[2 * i] = float(2 * i);
        values[2 * i + 1] = float(2 * i + 1);
    }
    barrier();
    LEFT(16, 16) left;
    RIGHT(16, 16) right;
    SUMS(16, 16) sums;
    coopMatLoad(left, pairs, 0, 8, ROW_MAJOR);
    coopMatLoad(right, pairs, 0, 8, COLUMN_MAJOR);
    coopMatLoad(sums, values, 0, 16, ROW_MAJOR);
    if (left.length() != 8 || right.length() != 8 || sums.length() != 8) {
        UINT_AT(p.result, LANE) = ~0u;
        return;
    }
    UNROLLED(e, 8) {
        UINT_AT(p.result, LANE * 8 + e) = uint(float(left[e]));
        UINT_AT(p.result, 256 + LANE * 8 + e) = uint(float(right[e]));
        UINT_AT(p.result, 512 + LANE * 8 + e) = uint(sums[e]);
    }
}
