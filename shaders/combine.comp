/* combine: a weighted sum of tensors of one shape. Reference: rf_combine_ref.
 * Tiling: one vec4 per thread. */
#version 460
#include "common.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint count, terms;
    float weights[4];
    layout(offset = 64) uint64_t result;
    uint64_t tensors[4];
} p;

void main() {
    if (ITEM >= p.count)
        return;
    vec4 sum = vec4(0);
    UNROLLED(i, 4)
        if (i < p.terms)
            sum += p.weights[i] * VEC4_AT(p.tensors[i], ITEM);
    VEC4_AT(p.result, ITEM) = sum;
}
