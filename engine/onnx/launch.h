/* Lays a strided step out for its kernel: see shaders/onnx/step.glsl. */
#ifndef RF_ENGINE_ONNX_LAUNCH_H
#define RF_ENGINE_ONNX_LAUNCH_H

#include "engine/gpu/kernel.h"
#include "engine/onnx/program.h"

enum { RF_ONNX_LAUNCH_AXES = 7 };

/* What the kernel reads from memory. */
typedef struct {
    /* Innermost first, in items. n / size is (n * multiplier / 2^32 + n) >> shift. */
    struct {
        uint32_t size, multiplier, shift, unused;
    } axes[RF_ONNX_LAUNCH_AXES];
    struct {
        uint32_t offset, step, strides[RF_ONNX_LAUNCH_AXES], shift, panel_rows, unused;
    } views[1 + RF_ONNX_STRIDED_ARGUMENTS];
    float numbers[RF_ONNX_CHAIN];
} rf_onnx_table;

typedef struct {
    uint32_t items, vector_size;
    uint32_t lanes;                     /* threads for each item */
    uint32_t form[RF_KERNEL_CONSTANTS]; /* the kernel's constants */
} rf_onnx_launch;

/* False if it has too many axes, or its result is an operand that it cannot write in fours. */
bool rf_onnx_lay_out(const rf_onnx_step *step, rf_onnx_launch *launch, rf_onnx_table *table);

#endif
