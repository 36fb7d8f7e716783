/* The arguments of gemm.c, under the names that shaders/gemm.glsl gives them. */
#ifndef RF_SHADERS_HOPPER_PRODUCT_H
#define RF_SHADERS_HOPPER_PRODUCT_H

#include "shaders/hopper/ptx.h"

enum { POINT, SQUARE, HALVING, DOUBLING };    /* rf_stencil */
enum { IDENTITY, GELU_TANH, SILU, GELU_ERF }; /* rf_activation */

typedef struct {
    uint32_t first_tile, redo;
    uint32_t rows, cols, inputs, frame_count;
    uint32_t x_stride, weights_stride, result_stride;
    uint32_t line, gate_pitch, gate_split, corner;
    float residual_weights[2];
    uint32_t unused_value;
    uint64_t result, weights, bias, gate, residual, frames[3];
    uint32_t to_operand, stencil, activation;
    uint32_t unused_constants[11];
    uint32_t end_tile;
} product;

_Static_assert(sizeof(product) == sizeof(rf_ptx_arguments), "the host's layout");

enum { EXPERT_ROWS = 128 };
enum { WARP_COLS = 16 * FRAGMENTS, TEAM_WARPS = GROUPS / TEAMS * 4 };
enum { TILE_COLS = TEAM_WARPS * WARP_COLS };

#if EIGHT_BIT
typedef int32_t sum;
#else
typedef float sum;
#endif

INLINE uint32_t stencil_of(const product *p) {
    return STENCILS ? p->stencil : POINT;
}

INLINE uint32_t panels_of(const product *p) {
    return ceil_div(p->inputs, PANEL);
}

#endif
