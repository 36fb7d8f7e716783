/* What the GEMM kernels in GLSL share. Reference: rf_product_ref.
 *   result = residual + gate * activate(bias + sum over frames and taps of x * transpose(weights))
 *
 * A linear layer has one frame and one tap. A convolution reads images with a border of zeros, one
 * column of which serves both sides, so each of its TAPS is the same product on shifted rows and no
 * load needs a mask. The border's own results are dropped. A frame at address 0 is all zeros.
 *
 * Stencils: POINT has one tap, and SQUARE 3 x 3. HALVING has 3 x 3 at stride 2, which are shifts
 *           too in the four images of split_corners.comp. DOUBLING has the 2 x 2 of SQUARE's that
 *           lie towards p.corner, and writes that corner of each 2 x 2 pixels of a result twice as
 *           wide and high; its residual has a row per pixel of x.
 *
 * Features: with TO_FEATURES there is one frame, the result has the rows of x, and it is
 *               leaky(bias + sum + the weighted residuals), with the gate as the slopes.
 *           The residuals are feature maps like the result, at p.residual and p.frames[1].
 *           p.frames[2] may list an expert for each EXPERT_ROWS rows: whose `cols` weights to use.
 *           DOUBLING only chooses the taps.
 *
 * The sum runs over slices: 32 inputs of one tap. Taps come innermost, as they read nearly the same
 * rows. Promises: any sizes from 1; writes only the result; the same bits on every run. */
#include "activation.glsl"
#include "common.glsl"
#include "operand.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, cols; /* of the product; an image's rows count one border pixel per line */
    uint inputs; /* counted in 16 bits, so half as many as are int8 */
    uint frame_count;
    uint x_stride, weights_stride, result_stride;
    uint line; /* an image's width plus 1 */
    uint gate_pitch; /* 0 if all rows share one gate */
    uint gate_split; /* unless 0: the rows before it share one gate, and the rest another */
    uint corner; /* 2y + x */
    float residual_weights[2];
    layout(offset = 64) uint64_t result;
    uint64_t weights, bias, gate, residual;
    uint64_t frames[3];
} p;

#include "output.glsl"

const uint POINT = 0, SQUARE = 1, HALVING = 2, DOUBLING = 3; /* rf_stencil */

layout(constant_id = 3) const uint STENCIL = POINT;
layout(constant_id = 4) const uint ACTIVATION = IDENTITY;
layout(constant_id = 5) const bool BIAS = false;
layout(constant_id = 6) const bool GATE = false;
layout(constant_id = 7) const bool RESIDUAL = false;
layout(constant_id = 8) const uint TILE_ROWS = 128; /* per workgroup */
layout(constant_id = 9) const uint TILE_COLS = 128;

const uint TAPS = STENCIL == POINT ? 1 : STENCIL == DOUBLING ? 4 : 9;

const uint EXPERT_ROWS = 128;

uint first_weight_row = 0;

/* The workgroup's first row and column. Tiles go down bands of 8, so that those which run together
 * share their operands in the cache. */
uvec2 tile_origin() {
    const uint BAND = 8;
    uint per_band = BAND * ceil_div(output_cols(p.cols), TILE_COLS);
    uint top = GROUP / per_band * BAND, within = GROUP % per_band;
    uint height = min(BAND, ceil_div(p.rows, TILE_ROWS) - top);
    uint row = (top + within % height) * TILE_ROWS;
    if (TO_FEATURES && p.frames[2] != 0)
        first_weight_row = uint(FLOAT_AT(p.frames[2], row / EXPERT_ROWS)) * p.cols;
    return uvec2(row, within / height * TILE_COLS);
}

uint slices_per_frame() {
    return ceil_div(p.inputs, PANEL) * TAPS;
}

/* In rows of x. */
uint tap_shift(uint tap) {
    if (STENCIL == DOUBLING)
        return (tap / 2 + p.corner / 2) * p.line + tap % 2 + p.corner % 2;
    uint y = tap / 3, x = tap % 3;
    if (STENCIL == HALVING)
        return (y % 2 * 2 + x % 2) * (p.rows + p.line) + y / 2 * p.line + x / 2;
    return y * p.line + x;
}

uint64_t x_slice(uint64_t frame, uint slice, uint row) {
    uint shifted = row + tap_shift(slice % TAPS);
    return frame + HEADER_BYTES + uint64_t(slice / TAPS * p.x_stride + shifted) * ROW_BYTES;
}

uint64_t weights_slice(uint frame, uint slice, uint col) {
    return panel_address(p.weights, p.weights_stride, frame * slices_per_frame() + slice) +
           (first_weight_row + col) * ROW_BYTES;
}

/* An int8 operand's scales follow its last panel. */
uint64_t scales_of(uint64_t operand, uint stride) {
    return panel_address(operand, stride, slices_per_frame());
}

/* Each frame has its own scale. Sums are kept in that of the frame being read. */
int sums_exponent = 0;

/* What to multiply the sums so far by, before this frame's products are added. */
float enter_frame(uint64_t frame) {
    int before = sums_exponent;
    sums_exponent = stored_exponent(frame);
    return power_of_two(sums_exponent - before);
}

float final_scale() {
    return INT8 ? 1 : power_of_two(-sums_exponent - stored_exponent(p.weights));
}

const uint DROPPED = ~0u;

uint result_row(uint row) {
    if (row >= p.rows)
        return DROPPED;
    if (TAPS == 1)
        return row;
    uint y = row / p.line;
    return row - y * p.line == p.line - 1 ? DROPPED : TO_FEATURES ? row + p.line + 1 : row - y;
}

vec4 finish_features(uint row, uint at, vec4 sums) {
    if (RESIDUAL) {
        sums += p.residual_weights[0] * load_four(p.residual, p.result_stride, row, at * 4);
        if (p.frames[1] != 0)
            sums += p.residual_weights[1] * load_four(p.frames[1], p.result_stride, row, at * 4);
    }
    return GATE ? mix(sums * VEC4_AT(p.gate, at), sums, greaterThan(sums, vec4(0))) : sums;
}

/* Takes a result_row. It neither branches nor stores, so the loads of many calls can overlap. */
vec4 finish(uint row, uint col, vec4 sums) {
    uint pitch = pitch_of(p.cols), at = min(col / 4, pitch - 1);
    row = row == DROPPED ? 0 : row;
    if (INT8)
        sums *= FLOAT_AT(scales_of(p.frames[0], p.x_stride), row) *
                VEC4_AT(scales_of(p.weights, p.weights_stride), at);
    if (BIAS)
        sums += VEC4_AT(p.bias, at);
    if (TO_FEATURES)
        return col < p.cols ? finish_features(row, at, sums) : vec4(0);
    sums = activate(ACTIVATION, sums);
    uint gate_row = p.gate_split == 0 ? row : uint(row >= p.gate_split);
    if (GATE)
        sums *= VEC4_AT(p.gate, gate_row * p.gate_pitch + at);
    if (RESIDUAL)
        sums += VEC4_AT(p.residual, row * pitch + at);
    return !TO_OPERAND || col < p.cols ? sums : vec4(0);
}

uint doubled_row(uint row) {
    uint width = p.line - 1;
    return 2 * (row + (row / width + p.corner / 2) * width) + p.corner % 2;
}

void store(uint row, uint col, vec4 values) {
    const bool DOUBLES = STENCIL == DOUBLING && !TO_FEATURES;
    if (row != DROPPED && col < output_cols(p.cols))
        put(DOUBLES ? doubled_row(row) : row, col, p.result_stride, values);
}
