/* The values of rf_activation. */
const uint IDENTITY = 0, GELU_TANH = 1, SILU = 2;

vec4 activate(uint kind, vec4 x) {
    if (kind == IDENTITY)
        return x;
    /* Both are x times a sigmoid, since 1 + tanh(u) = 2 sigmoid(2u). */
    vec4 logit = kind == SILU ? x : 1.5957691216 * x * (1 + 0.044715 * x * x);
    return x / (1 + exp(min(-logit, 80)));
}
