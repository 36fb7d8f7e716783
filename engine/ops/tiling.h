/* The ways to cut a GEMM into tiles. All take its sums in one order, and so give the same bits. */
#ifndef RF_ENGINE_OPS_TILING_H
#define RF_ENGINE_OPS_TILING_H

#include "engine/gpu/graph.h"

/* Indices into rf_kernel.constants, in the order of shaders/gemm.glsl. */
enum {
    RF_GEMM_OUTPUT,
    RF_GEMM_STENCIL,
    RF_GEMM_ACTIVATION,
    RF_GEMM_BIAS,
    RF_GEMM_GATE,
    RF_GEMM_RESIDUAL,
    RF_GEMM_TILING, /* the first of those that are set here */
};

/* Which pixels a product's taps read. shaders/gemm.glsl describes the kinds. */
typedef struct {
    enum { RF_POINT, RF_SQUARE, RF_HALVING, RF_DOUBLING } kind;
    uint32_t corner; /* the one that RF_DOUBLING writes */
} rf_stencil;

/* The register order that weights of this shape are packed in, as shaders/operand.glsl counts
 * its fragments; 1 for the order of a probed layout. 0 if the target's kernels read plain rows. */
uint32_t rf_weight_fragments(const rf_target *target, uint32_t outputs, uint32_t taps);

/* Completes a dispatch that has its values and the constants above: gives it the target's shader,
 * its first tiling, and the means to try the others. */
void rf_tile_gemm(rf_dispatch *d, const rf_target *target, bool int8);

#endif
