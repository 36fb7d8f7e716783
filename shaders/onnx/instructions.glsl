/* The values of rf_onnx_code, and what they do. */
const uint ABS = 0, SQRT = 1, EXP = 2, LOG = 3, FLOOR = 4, CEIL = 5, ROUND = 6, TRUNCATE = 7,
           SIGN = 8, SIN = 9, COS = 10, ERF = 11, TANH = 12, SIGMOID = 13, SOFTPLUS = 14, GELU = 15,
           TANH_GELU = 16, ADD = 17, SUBTRACT = 18, MULTIPLY = 19, DIVIDE = 20, POWER = 21,
           REMAINDER = 22, MODULO = 23, MINIMUM = 24, MAXIMUM = 25, EQUAL = 26, GREATER = 27,
           NOT_LESS = 28, LEAKY = 29, ELU = 30, MASK = 31;

const float INFINITY = uintBitsToFloat(0x7F800000), NAN = uintBitsToFloat(0x7FC00000);

/* Vulkan's division may be off by two bits, which would show once a whole number is truncated or a
 * half is rounded. So a multiple of a half is taken wherever it is right. */
vec4 divide(vec4 x, vec4 y) {
    precise vec4 rough = x / y, halves = roundEven(2 * rough) * 0.5, product = halves * y;
    return mix(rough, halves, equal(product, x));
}

/* GLSL's has no value unless x is positive. */
vec4 power(vec4 x, vec4 y) {
    vec4 size = mix(pow(abs(x), y), mix(vec4(INFINITY), vec4(0), greaterThan(y, vec4(0))),
                    equal(x, vec4(0)));
    vec4 negative = mix(vec4(NAN), size * (1 - 2 * mod(y, 2)), equal(y, floor(y)));
    size = mix(mix(size, negative, lessThan(x, vec4(0))), x * x, equal(y, vec4(2)));
    return mix(size, vec4(1), equal(y, vec4(0)));
}

/* A closed form loses its digits near 0, where a short series has them all. */
vec4 near_zero(vec4 x, vec4 series, vec4 otherwise) {
    return mix(otherwise, series, lessThan(abs(x), vec4(0.03)));
}

/* An infinite y goes into x no times. */
vec4 remainder(vec4 x, vec4 y) {
    vec4 times = trunc(divide(x, y));
    return mix(fma(-times, y, x), x, equal(times, vec4(0)));
}

vec4 modulo(vec4 x, vec4 y) {
    vec4 rest = remainder(x, y);
    return mix(rest, rest + y, lessThan(sign(rest) * sign(y), vec4(0)));
}

/* By its bits, since a compiler may assume that there is none. */
bvec4 is_nan(vec4 x) {
    return greaterThan(floatBitsToUint(x) & 0x7FFFFFFF, uvec4(0x7F800000));
}

/* A NaN stays, so that no ReLU, Clip or pool hides an overflow. */
vec4 keeping_nan(vec4 result, vec4 x, vec4 y) {
    return mix(mix(result, x, is_nan(x)), y, is_nan(y));
}

vec4 minimum(vec4 x, vec4 y) {
    return keeping_nan(min(x, y), x, y);
}

vec4 maximum(vec4 x, vec4 y) {
    return keeping_nan(max(x, y), x, y);
}

vec4 softplus(vec4 x) {
    vec4 e = exp(-abs(x));
    return max(x, 0) + near_zero(e, e * (1 - e * (0.5 - e / 3)), log(1 + e));
}

vec4 execute(uint code, vec4 x, vec4 y) {
    bvec4 positive = greaterThan(x, vec4(0));
    switch (code) {
    case ABS: return abs(x);
    case SQRT: return sqrt(x);
    case EXP: return exp(x);
    case LOG: return mix(log(x), vec4(-INFINITY), equal(x, vec4(0)));
    case FLOOR: return floor(x);
    case CEIL: return ceil(x);
    case ROUND: return roundEven(x);
    case TRUNCATE: return trunc(x);
    case SIGN: return sign(x);
    case SIN: return sin(x);
    case COS: return cos(x);
    case ERF: return near_zero(x, 1.1283791671 * x * (1 - x * x / 3), 2 * normal_cdf(sqrt(2.0) * x) - 1);
    case TANH: return near_zero(x, x * (1 - x * x / 3), 1 - 2 / (1 + exp(2 * minimum(x, vec4(40)))));
    case SIGMOID: return 1 / (1 + exp(-x));
    case SOFTPLUS: return softplus(x);
    case GELU: return activate(GELU_ERF, x);
    case TANH_GELU: return activate(GELU_TANH, x);
    case ADD: return x + y;
    case SUBTRACT: return x - y;
    case MULTIPLY: return x * y;
    case DIVIDE: return divide(x, y);
    case POWER: return power(x, y);
    case REMAINDER: return remainder(x, y);
    case MODULO: return modulo(x, y);
    case MINIMUM: return minimum(x, y);
    case MAXIMUM: return maximum(x, y);
    case EQUAL: return vec4(equal(x, y));
    case GREATER: return vec4(greaterThan(x, y));
    case NOT_LESS: return vec4(greaterThanEqual(x, y));
    case LEAKY: return mix(x * y, x, positive);
    case ELU: return mix(y * near_zero(x, x * (1 + x * (0.5 + x / 6)), exp(x) - 1), x, positive);
    default: return mix(x, vec4(0), equal(y, vec4(0)));
    }
}
