/* Shaders, their specializations and dispatches of those. shaders/common.glsl is the other side of
 * this contract. */
#ifndef RF_ENGINE_GPU_KERNEL_H
#define RF_ENGINE_GPU_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    const void *code; /* SPIR-V, or PTX text with its final zero */
    size_t bytes;
    bool uses_subgroups;  /* so it must run in full ones of the target's size */
    uint32_t ptx_threads; /* per block; 0 for SPIR-V. See shaders/hopper/ptx.h */
} rf_shader;

enum { RF_KERNEL_CONSTANTS = 14, RF_KERNEL_VALUES = 14, RF_KERNEL_BUFFERS = 8 };

typedef struct {
    const rf_shader *shader;
    uint32_t threads;                        /* per workgroup */
    uint32_t constants[RF_KERNEL_CONSTANTS]; /* specialization constants, from id 2 */
    bool bf16; /* its operands' type, which the graph sets as it records the kernel */
} rf_kernel;

typedef struct rf_target rf_target; /* see kernel_set.h */

/* A place in a buffer. Zeroed, it is no buffer, which a kernel sees as address 0. */
typedef struct {
    uint32_t id;
    uint64_t offset;
} rf_gpu_buffer;

enum { RF_MAX_TILINGS = 8 };

typedef struct rf_dispatch {
    const char *label; /* static; profiles add up time by it */
    rf_kernel kernel;
    uint64_t groups;
    bool redo;
    uint32_t values[RF_KERNEL_VALUES];
    rf_gpu_buffer buffers[RF_KERNEL_BUFFERS];
    double flop, bytes; /* the arithmetic, or the traffic, that its time goes to */
    /* Unless NULL, the dispatch may be repeated, and has tilings that all give the same bits. This
     * sets the kernel and the groups to those of the nth; false if there is none. */
    bool (*retile)(struct rf_dispatch *d, const rf_target *target, uint32_t n);
    uint64_t shape; /* whatever bears on which is the fastest, but for the kernel and groups */
} rf_dispatch;

/* 128 bytes, which every device can push. */
typedef struct {
    uint32_t first_group; /* a long dispatch is submitted in parts */
    uint32_t redo;
    uint32_t values[RF_KERNEL_VALUES];
    uint64_t addresses[RF_KERNEL_BUFFERS];
} rf_kernel_arguments;

/* PTX is not specialized, so it reads the constants as it runs. Its blocks share out the groups. */
typedef struct {
    rf_kernel_arguments common;
    uint32_t constants[RF_KERNEL_CONSTANTS];
    uint32_t end_group;
} rf_ptx_arguments;

/* A launch with more than 48 KiB loses the device. */
enum { RF_PTX_SHARED_BYTES = 46 << 10 };

#endif
