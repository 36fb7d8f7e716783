/* Warpgroup products: sums[64, n] += left[64, 32 bytes] * transpose(right[n, 32 bytes]).
 *
 * Each warp has 16 rows. The left operand is in registers: words PLACE and PLACE + 4 of rows QUAD
 * and QUAD + 8, with the row changing first. The right one is in shared memory. Sum 4j + 2r + e of
 * a lane is that of row QUAD + 8r and column 8j + 2 * PLACE + e.
 *
 * Products run in the background: none of their registers may be touched until they are awaited. */
#ifndef RF_SHADERS_HOPPER_WGMMA_H
#define RF_SHADERS_HOPPER_WGMMA_H

#include "shaders/hopper/ptx.h"

/* Swizzled rows of 64 bytes, as in an operand's panel. Only a transposed operand spans panels. */
INLINE uint64_t right_operand(uint32_t shared_address, uint32_t panel_bytes) {
    const uint64_t swizzle_64 = 2, eight_rows = 8UL * ROW_BYTES;
    return swizzle_64 << 62 | eight_rows / 16 << 32 |
           (panel_bytes / 16 << 16) + shared_address / 16;
}

/* The text of the instruction around its registers. */
#define BF16 "k16.f32.bf16.bf16", ", 1, 1, 0"
#define BF16_TRANSPOSED "k16.f32.bf16.bf16", ", 1, 1, 1"
#define F16 "k16.f32.f16.f16", ", 1, 1, 0"
#define INT8 "k32.s32.s8.s8", ""
#define E4M3 "k32.f32.e4m3.e4m3", ", 1, 1"

#define FOUR(use, s, i) use((s)[i]), use((s)[(i) + 1]), use((s)[(i) + 2]), use((s)[(i) + 3])
#define SIXTEEN(use, s, i)                                                                         \
    FOUR(use, s, i), FOUR(use, s, (i) + 4), FOUR(use, s, (i) + 8), FOUR(use, s, (i) + 12)
#define SUMS_32(use, s) SIXTEEN(use, s, 0)
#define SUMS_64(use, s) SUMS_32(use, s), SIXTEEN(use, s, 16)
#define SUMS_128(use, s) SUMS_64(use, s), SIXTEEN(use, s, 32), SIXTEEN(use, s, 48)
#define SUMS_160(use, s) SUMS_128(use, s), SIXTEEN(use, s, 64)
#define SUMS_192(use, s) SUMS_160(use, s), SIXTEEN(use, s, 80)
#define SUMS_256(use, s) SUMS_192(use, s), SIXTEEN(use, s, 96), SIXTEEN(use, s, 112)
#define NAMES_32 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_64 NAMES_32 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_128                                                                                  \
    NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"                    \
             ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define NAMES_160 NAMES_128 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define NAMES_192 NAMES_160 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define NAMES_256                                                                                  \
    NAMES_192 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"       \
              ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"

/* MULTIPLY(n, types, use, sums, left, right, add). `use` is the sums' constraint, like "+f". Unless
 * `add`, the product replaces them. */
#define MULTIPLY(...) MULTIPLY_EXPANDED(__VA_ARGS__)
#define MULTIPLY_EXPANDED(n, types, modifiers, use, sums, left, right, add)                        \
    __asm__ volatile("{ .reg .pred adds; setp.ne.b32 adds, %[adds], 0;\n"                          \
                     "wgmma.mma_async.sync.aligned.m64n" #n types " {" NAMES_##n                   \
                     "}, {%[x], %[y], %[z], %[w]}, %[b], adds" modifiers "; }"                     \
                     : SUMS_##n(use, sums)                                                         \
                     : [x] "r"((left)[0]), [y] "r"((left)[1]), [z] "r"((left)[2]),                 \
                       [w] "r"((left)[3]), [b] "l"(right), [adds] "r"((uint32_t)(add)))

/* AWAIT(pending, n, use, sums) waits for all but the last `pending` batches, and keeps the compiler
 * from reading these sums earlier. */
#define AWAIT(...) AWAIT_EXPANDED(__VA_ARGS__)
#define AWAIT_EXPANDED(pending, n, use, sums)                                                      \
    __asm__ volatile("wgmma.wait_group.sync.aligned %[left];"                                      \
                     : SUMS_##n(use, sums)                                                         \
                     : [left] "n"(pending)                                                         \
                     : "memory")

INLINE void begin_batch(void) {
    __asm__ volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

INLINE void end_batch(void) {
    __asm__ volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

INLINE void await_earlier_batches(void) {
    __asm__ volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

#endif
