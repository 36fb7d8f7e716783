/* softmax: an operand whose rows are those of exp(scale * x), each made to add up to p.total.
 * Checked through wide attention.
 * Tiling: LANES threads share a row, which they read for its maximum, for its sum and to write. */
#version 460
#include "common.glsl"
#include "operand.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, cols, stride; /* of the result */
    float scale, total;
    layout(offset = 64) uint64_t result;
    uint64_t x;
} p;

#include "output.glsl"

const uint LANES = 32;
const float NEVER = -1e30;

shared float maxima[THREADS], sums[THREADS];

vec4 scores_at(uint64_t row, uint at) {
    bvec4 real = lessThan(uvec4(0, 1, 2, 3) + at * 4, uvec4(p.cols));
    return mix(vec4(NEVER), VEC4_AT(row, at) * p.scale, real);
}

void main() {
    if (!start_output())
        return;
    uint row = ITEM / LANES, lane = THREAD % LANES, pitch = row < p.rows ? pitch_of(p.cols) : 0;
    uint64_t x = p.x + uint64_t(row * pitch) * 16;

    vec4 highest = vec4(NEVER);
    for (uint at = lane; at < pitch; at += LANES)
        highest = max(highest, scores_at(x, at));
    maxima[THREAD] = max(max(highest.x, highest.y), max(highest.z, highest.w));
    barrier();
    float maximum = NEVER;
    ROLLED(i, LANES)
        maximum = max(maximum, maxima[THREAD - lane + i]);

    vec4 terms = vec4(0);
    for (uint at = lane; at < pitch; at += LANES)
        terms += exp(scores_at(x, at) - maximum);
    sums[THREAD] = terms.x + terms.y + terms.z + terms.w;
    barrier();
    float sum = 0;
    ROLLED(i, LANES)
        sum += sums[THREAD - lane + i];
    if (row >= p.rows)
        return;

    uint at = lane;
    for (; at < pitch; at += LANES)
        put(row, at * 4, p.stride, exp(scores_at(x, at) - maximum) * (p.total / sum));
    for (; at * 4 < output_cols(p.cols); at += LANES)
        put(row, at * 4, p.stride, vec4(0));
    finish_output();
}
