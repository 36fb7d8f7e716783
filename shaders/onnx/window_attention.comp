/* window_attention: attention over few keys, with heads of one panel. Reference: rf_onnx_evaluate.
 * Data:     q, k and v are f32, as [windows, heads, tokens, 32], with strides in vec4s. The result
 *           is an unscaled operand: a row for each query of each window, and a panel for each head.
 * Tiling:   a query per thread. THREADS keys at a time pass through shared memory.
 * Promises: any counts from 1; writes only the result; the same bits on every run. */
#version 460
#include "../common.glsl"
#include "../operand.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint heads, queries, keys, result_stride;
    float scale;
    uint strides[9]; /* of q, k and v: by window, head and token */
    layout(offset = 64) uint64_t result;
    uint64_t inputs[3];
} p;

const uint Q = 0, K = 1, V = 2;
const uint FOURS = PANEL / 4, STEP = 4; /* keys between looks at the largest score */

shared vec4 keys[THREADS * FOURS], values[THREADS * FOURS];

uint window, head;

vec4 load(uint which, uint token, uint four) {
    uvec3 by = uvec3(p.strides[3 * which], p.strides[3 * which + 1], p.strides[3 * which + 2]);
    return VEC4_AT(p.inputs[which], window * by.x + head * by.y + token * by.z + four);
}

vec4 query[FOURS], sums[FOURS];
float largest = -3e38, total = 0;

/* STEP keys from `first`, of which `count` exist. */
void attend(uint first, uint count) {
    vec4 scores = vec4(0);
    UNROLLED(i, FOURS)
        UNROLLED(c, 4)
            UNROLLED(j, STEP)
                scores[j] = fma(query[i][c], keys[(first + j) * FOURS + i][c], scores[j]);
    bvec4 exist = lessThan(uvec4(0, 1, 2, 3), uvec4(count));
    scores = mix(scores.xxxx, scores, exist);
    float next = max(largest, max(max(scores.x, scores.y), max(scores.z, scores.w)));
    float kept = exp(largest - next);
    vec4 weights = mix(vec4(0), exp(scores - next), exist);
    largest = next;
    total = total * kept + dot(weights, vec4(1));
    UNROLLED(i, FOURS) {
        sums[i] *= kept;
        UNROLLED(j, STEP)
            sums[i] += weights[j] * values[(first + j) * FOURS + i];
    }
}

void main() {
    uint per_head = ceil_div(p.queries, THREADS), token = GROUP % per_head * THREADS + THREAD;
    head = GROUP / per_head % p.heads;
    window = GROUP / per_head / p.heads;
    UNROLLED(i, FOURS) {
        query[i] = load(Q, min(token, p.queries - 1), i) * p.scale;
        sums[i] = vec4(0);
    }
    [[dont_unroll]] for (uint first = 0; first < p.keys; first += THREADS) {
        barrier();
        UNROLLED(i, FOURS) {
            uint at = i * THREADS + THREAD, key = min(first + at / FOURS, p.keys - 1);
            keys[at] = load(K, key, at % FOURS);
            values[at] = load(V, key, at % FOURS);
        }
        barrier();
        uint count = min(p.keys - first, THREADS);
        [[dont_unroll]] for (uint key = 0; key < count; key += STEP)
            attend(key, count - key);
    }
    if (token >= p.queries)
        return;
    UNROLLED(i, FOURS / 2) {
        vec4 low = sums[2 * i] / total, high = sums[2 * i + 1] / total;
        UVEC4_AT(panel_address(p.result, p.result_stride, head),
                 quarter_at(window * p.queries + token, i)) =
            uvec4(pack_pair(low.xy), pack_pair(low.zw), pack_pair(high.xy), pack_pair(high.zw));
    }
    if (ITEM == 0)
        UINT_AT(p.result, 0) = 0;
}
