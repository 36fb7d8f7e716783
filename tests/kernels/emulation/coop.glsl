/* Takes the place of shaders/coop.glsl, so that lavapipe can run kernels with another device's
 * fragments and subgroups. Fragments are arrays here, and subgroups exchange values through shared
 * memory: lavapipe's own have at most 16 lanes, whatever it reports.
 * The test defines the WIDTH of a subgroup, the DEPTH of a product and, for A, B and C, the COUNT
 * of a lane's elements and the PLACE of element `e` of `lane`: its row and column, with B
 * transposed. Products put the sum of element PRODUCT_ELEMENT into element `e`. */
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#ifdef INT8_FRAGMENTS
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#define element int8_t
#define sum_type int
#elif defined(BF16_FRAGMENTS)
#define element float
#define sum_type float
#define UNPACK_PAIR(word) uintBitsToFloat(uvec2((word) << 16, (word) & 0xFFFF0000))
#else
#define element float16_t
#define sum_type float
#define UNPACK_PAIR(word) unpackFloat2x16(word)
#endif

#define LEFT(m, k) element[A_COUNT]
#define RIGHT(k, n) element[B_COUNT]
#define SUMS(m, n) sum_type[C_COUNT]
#define LANE (gl_LocalInvocationID.x % WIDTH)
#define gl_SubgroupID (gl_LocalInvocationID.x / WIDTH)
#define EVERY(e, count) [[dont_unroll]] for (uint e = 0; e < (count); e++)

#define CLEAR(fragment, Type)                                                                      \
    [[unroll]] for (uint e_ = 0; e_ < fragment.length(); e_++)                                     \
        clear(fragment[e_])
#define SCALE(sums, factor)                                                                        \
    [[unroll]] for (uint e_ = 0; e_ < C_COUNT; e_++)                                               \
        sums[e_] *= factor
#define SCALE_EACH(sums, factors) SCALE(sums, factors[e_])

#ifndef BF16_FRAGMENTS
void clear(out element value) {
    value = element(0);
}
#endif

void clear(out sum_type value) {
    value = 0;
}

/* The kernels load A by rows and B by columns, so these can stand for the use. */
const uint ROW_MAJOR = 0, COLUMN_MAJOR = 1;

uvec2 operand_place(uint use, uint lane, uint e) {
    return use == ROW_MAJOR ? uvec2(A_PLACE) : uvec2(B_PLACE);
}

uvec2 sum_place(uint lane, uint e) {
    return uvec2(C_PLACE);
}

#ifdef INT8_FRAGMENTS
#define ELEMENT_IN(word, col) int8_t((word) >> (col) % 4 * 8)
const uint WORD_COLS = 4;
#else
#define ELEMENT_IN(word, col) UNPACK_PAIR(word)[(col) % 2]
const uint WORD_COLS = 2;
#endif

/* By the type of the memory: where an element is, how many columns are there, and its value. */
uvec3 locate(uint memory, uint use, uint e) {
    return uvec3(operand_place(use, LANE, e), WORD_COLS);
}

uvec3 locate(uvec4 memory, uint use, uint e) {
    return uvec3(operand_place(use, LANE, e), 4 * WORD_COLS);
}

uvec3 locate(sum_type memory, uint use, uint e) {
    return uvec3(sum_place(LANE, e), 1);
}

element read(uint memory, uint col) {
    return ELEMENT_IN(memory, col);
}

element read(uvec4 memory, uint col) {
    return ELEMENT_IN(memory[col / WORD_COLS % 4], col);
}

sum_type read(sum_type memory, uint col) {
    return memory;
}

#define coopMatLoad(fragment, memory, first, pitch, order)                                         \
    EVERY(e_, fragment.length()) {                                                                 \
        uvec3 at_ = locate(memory[0], order, e_);                                                  \
        fragment[e_] = read(memory[(first) + at_.x * (pitch) + at_.y / at_.z], at_.y);             \
    }

#define subgroupShuffleXor shuffle_xor
#define subgroupAll all_agree
#define coopMatMulAdd multiply_add

const uint MOST_SUBGROUPS = 8;

shared uint exchanged[MOST_SUBGROUPS * WIDTH];

uint shuffle_xor(uint value, uint mask) {
    barrier();
    exchanged[gl_LocalInvocationID.x] = value;
    barrier();
    return exchanged[gl_LocalInvocationID.x ^ mask];
}

float shuffle_xor(float value, uint mask) {
    return uintBitsToFloat(shuffle_xor(floatBitsToUint(value), mask));
}

/* The whole workgroup votes, so that its subgroups go on to the same barriers. */
bool all_agree(bool value) {
    barrier();
    exchanged[0] = 1;
    barrier();
    if (!value)
        exchanged[0] = 0;
    barrier();
    return exchanged[0] != 0;
}

shared float matrices[MOST_SUBGROUPS][2][16][DEPTH];

#define SHARED(use, e)                                                                             \
    matrices[gl_SubgroupID][use][operand_place(use, LANE, e).x][operand_place(use, LANE, e).y]
#define DIFFERS(use, fragment, e)                                                                  \
    (floatBitsToUint(SHARED(use, e)) != floatBitsToUint(float(fragment[e])))

/* The result is wrong if lanes' copies of an element differ, which hardware does not allow. */
SUMS(, ) multiply_add(LEFT(, ) a, RIGHT(, ) b, SUMS(, ) c) {
    barrier();
    EVERY(e, A_COUNT)
        SHARED(ROW_MAJOR, e) = float(a[e]);
    EVERY(e, B_COUNT)
        SHARED(COLUMN_MAJOR, e) = float(b[e]);
    barrier();
    float fault = 0;
    EVERY(e, A_COUNT)
        fault += DIFFERS(ROW_MAJOR, a, e) ? 1e6 : 0;
    EVERY(e, B_COUNT)
        fault += DIFFERS(COLUMN_MAJOR, b, e) ? 1e6 : 0;
    EVERY(e, C_COUNT) {
        uvec2 at = sum_place(LANE, PRODUCT_ELEMENT);
        float sum = fault;
        EVERY(k, DEPTH)
            sum += matrices[gl_SubgroupID][0][at.x][k] * matrices[gl_SubgroupID][1][at.y][k];
        c[e] += sum_type(sum);
    }
    return c;
}
