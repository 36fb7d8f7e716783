/* A ring of slots in shared memory, which FETCHERS threads fill by bulk copies and READERS
 * multiplying warps read. Each slot has two barriers, "full" and "empty". Define those two,
 * SLOT_BYTES and FETCHING_REGISTERS first. */
#ifndef RF_SHADERS_HOPPER_RING_H
#define RF_SHADERS_HOPPER_RING_H

#include "shaders/hopper/ptx.h"

enum { SLOTS = RF_PTX_SHARED_BYTES / (SLOT_BYTES + 16), BARRIERS_AT = SLOTS * SLOT_BYTES };

_Static_assert(SLOT_BYTES % 512 == 0, "the swizzle repeats every 512 bytes");

extern __attribute__((address_space(3), aligned(1024))) char shared_memory[];

/* Each side walks the ring with its own. */
typedef struct {
    uint32_t slot, lap;
} ring_position;

INLINE uint32_t slot_address(uint32_t slot) {
    return (uint32_t)(uint64_t)shared_memory + slot * SLOT_BYTES;
}

INLINE uint32_t full_barrier(uint32_t slot) {
    return slot_address(SLOTS) + 16 * slot;
}

INLINE uint32_t empty_barrier(uint32_t slot) {
    return full_barrier(slot) + 8;
}

INLINE uint32_t await_and_advance(ring_position *at, uint32_t barrier, uint32_t parity) {
    __asm__ volatile("{ .reg .pred done; again:\n"
                     "mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
                     "@!done bra again; }" ::"r"(barrier),
                     "r"(parity)
                     : "memory");
    uint32_t slot = at->slot++;
    if (at->slot == SLOTS)
        *at = (ring_position){0, at->lap ^ 1};
    return slot;
}

/* Waits for the next slot to be empty. The thread must then copy so many bytes into it. */
INLINE uint32_t ring_reserve(ring_position *at, uint32_t bytes) {
    uint32_t slot = await_and_advance(at, empty_barrier(at->slot), at->lap ^ 1);
    __asm__ volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full_barrier(slot)),
                     "r"(bytes)
                     : "memory");
    return slot;
}

INLINE void ring_copy(uint32_t slot, uint32_t offset, uint64_t from, uint32_t bytes) {
    __asm__ volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1], %2, [%3];" ::"r"(slot_address(slot) + offset),
                     "l"(from), "r"(bytes), "r"(full_barrier(slot))
                     : "memory");
}

/* Waits for the next slot to be full. */
INLINE uint32_t ring_acquire(ring_position *at) {
    return await_and_advance(at, full_barrier(at->slot), at->lap);
}

/* Past slots that other warps read. Acquire the next only once they have acquired all of those. */
INLINE void ring_skip(ring_position *at, uint32_t count) {
    uint32_t slot = at->slot + count;
    *at = (ring_position){slot % SLOTS, at->lap ^ slot / SLOTS % 2};
}

INLINE void ring_release(uint32_t slot) {
    __asm__ volatile("{ .reg .pred first; setp.eq.u32 first, %1, 0;\n"
                     "@first mbarrier.arrive.shared.b64 _, [%0]; }" ::"r"(empty_barrier(slot)),
                     "r"(LANE)
                     : "memory");
}

/* For the whole block, after any plain stores to the slots. Returns the warp's number among those
 * that multiply, which is negative in the warpgroup that fetches. */
INLINE int ring_start(void) {
    if (THREAD < SLOTS)
        __asm__ volatile("mbarrier.init.shared.b64 [%0], %3;\n"
                         "mbarrier.init.shared.b64 [%1], %2;" ::"r"(full_barrier(THREAD)),
                         "r"(empty_barrier(THREAD)), "n"(READERS), "n"(FETCHERS)
                         : "memory");
    __asm__ volatile("fence.proxy.async;" ::: "memory");
    __nvvm_bar_sync(0);
    /* The shuffle tells the compiler that all lanes agree. */
    return __nvvm_shfl_sync_idx_i32(~0U, (int)(THREAD / 32), 0, 31) - 4;
}

/* The fetching warpgroup hands most of its registers to the others. */
INLINE void give_up_registers(void) {
    if (GROUPS > 1)
        __asm__ volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(FETCHING_REGISTERS));
}

INLINE void take_registers(void) {
    enum { AT_LAUNCH = 512 / (GROUPS + 1) / 8 * 8 };
    if (GROUPS > 1)
        __asm__ volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(
            AT_LAUNCH + (AT_LAUNCH - FETCHING_REGISTERS) / GROUPS));
}

#endif
