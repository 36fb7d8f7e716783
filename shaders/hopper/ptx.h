/* What the Hopper kernels share: their arguments, operands in memory, and single instructions.
 *
 * These kernels are C, compiled by clang to PTX. A launch has a block for each multiprocessor, and
 * each block takes one tile after another. A block is GROUPS warpgroups of 128 threads that
 * multiply, after one that only fetches. */
#ifndef RF_SHADERS_HOPPER_PTX_H
#define RF_SHADERS_HOPPER_PTX_H

#include "engine/gpu/kernel.h"

#define KERNEL __attribute__((nvptx_kernel)) void
#define INLINE static inline __attribute__((always_inline))
/* Arrays stay in registers only if every index is a constant. */
#define UNROLLED(i, count) _Pragma("unroll") for (uint32_t i = 0; (i) < (count); (i)++)
#define ROLLED _Pragma("nounroll")

#define THREAD ((uint32_t)__nvvm_read_ptx_sreg_tid_x())
#define BLOCK ((uint32_t)__nvvm_read_ptx_sreg_ctaid_x())
#define BLOCKS ((uint32_t)__nvvm_read_ptx_sreg_nctaid_x())
/* The four lanes of a quad share two rows of a fragment. */
#define LANE (THREAD % 32)
#define QUAD (LANE / 4)
#define PLACE (THREAD % 4)

#define VECTOR(count) __attribute__((ext_vector_type(count)))
typedef uint32_t uvec2 VECTOR(2);
typedef uint32_t uvec4 VECTOR(4);
typedef float vec2 VECTOR(2);
typedef float vec4 VECTOR(4);

/* Both can be assigned to. */
#define GLOBAL(type, address) (*(__attribute__((address_space(1))) type *)(address))
#define SHARED(type, address) (*(__attribute__((address_space(3))) type *)(uint64_t)(address))

/* As in shaders/operand.glsl. */
enum { HEADER_BYTES = 256, PANEL = 32, ROW_BYTES = 64 };

INLINE uint64_t row_address(uint64_t operand, uint32_t stride, uint32_t panel, uint32_t row) {
    return operand + HEADER_BYTES + (uint64_t)(panel * stride + row) * ROW_BYTES;
}

/* Where a byte of a panel's row lies within that row. */
INLINE uint32_t swizzled(uint32_t row, uint32_t byte) {
    return byte ^ row / 2 % 4 * 16;
}

INLINE uint32_t least(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

INLINE uint32_t ceil_div(uint32_t value, uint32_t unit) {
    return (value + unit - 1) / unit;
}

static const float log2_e = 1.4426950409F;

INLINE float power_of_two(float exponent) {
    return __nvvm_ex2_approx_ftz_f(exponent);
}

INLINE float reciprocal(float x) {
    return __nvvm_rcp_approx_ftz_f(x);
}

INLINE uint32_t pack_bf16(float low, float high) {
    uint32_t word;
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}

/* As shaders/operand.glsl's pack_features: an infinity times 0 is a NaN. */
INLINE uint32_t pack_features(float low, float high) {
    uint32_t word;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    __asm__("fma.rn.f16x2 %0, %0, %1, %0;" : "+r"(word) : "r"(0));
    return word;
}

INLINE float unpack_f16(uint32_t word, uint32_t half) {
    float value;
    __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16_t)(word >> 16 * half)));
    return value;
}

#endif
