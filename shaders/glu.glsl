/* The gated linear units. Reference: rf_glu_ref. */
#include "activation.glsl"

const uint SIGMOID_GLU = 0, SWIGLU = 1, SITU_GLU = 2; /* rf_glu_kind */

/* Some drivers' tanh overflows for large arguments, and cancels for small ones. */
vec4 soft_cap(vec4 x, float cap) {
    vec4 u = x / cap;
    return mix(cap * (2 * sigmoid(2 * u) - 1), x * (1 - u * u / 3), lessThan(abs(u), vec4(0.04)));
}

vec4 glu(uint kind, vec4 gate, vec4 up) {
    if (kind == SITU_GLU)
        return soft_cap(gate, 4) * sigmoid(gate) * soft_cap(up, 25);
    return (kind == SWIGLU ? activate(SILU, gate) : sigmoid(gate)) * up;
}
