/* What gemm.c does with its sums: result = residual + gate * activate(sums + bias).
 * The sums are transposed, so a lane has OUTPUTS neighbouring columns of many rows. The matrix
 * cores stand still meanwhile, so the usual cases are unrolled. One short loop serves all others.
 */
#ifndef RF_SHADERS_HOPPER_EPILOGUE_H
#define RF_SHADERS_HOPPER_EPILOGUE_H

#include "shaders/hopper/product.h"

enum { OUTPUTS = 2 * FRAGMENTS, LANE_ROWS = TILE_ROWS / 4 };

typedef float outputs VECTOR(OUTPUTS);
typedef sum tile_sums[FRAGMENTS][TILE_ROWS / 2];

#if FRAGMENTS == 2
#define LOADED_F32 ".v4.f32 {%0, %1, %2, %3}"
#define STORED_F32 ".v4.f32 [%4], {%0, %1, %2, %3}"
#define STORED_BF16 ".v2.b32 [%2], {%0, %1}"
#else
#define LOADED_F32 ".v2.f32 {%0, %1}"
#define STORED_F32 ".v2.f32 [%4], {%0, %1}"
#define STORED_BF16 ".b32 [%2], %0"
#endif

/* A word for each row of the tile. Lane l works out those of rows l, l + 32 and so on. */
typedef struct {
    uint32_t held[TILE_ROWS / 32];
} row_table;

typedef struct {
    uint64_t per_line;      /* 2^40 / line, rounded up; 0 unless x is an image */
    uint32_t first_row;     /* of the tile */
    uint32_t lane_row, col; /* the lane's first */
    bool in_pitch;          /* whether tensors have the lane's columns */
    float scale;            /* of the sums, with FEATURES */
    outputs bias;
    row_table pixels, result_rows; /* with STENCILS; `dropped` for a row of the border */
    row_table row_scales;          /* these two with EIGHT_BIT */
    outputs col_scales;
    outputs slopes; /* these two with FEATURES */
    uint32_t first_residual[FEATURES ? LANE_ROWS : 1];
} epilogue;

static const uint32_t dropped = ~0U;

INLINE uint64_t line_reciprocal(const product *p) {
    return stencil_of(p) == POINT ? 0 : (1UL << 40) / p->line + 1;
}

/* How far the lane's nth row lies from its first. */
INLINE uint32_t row_offset(uint32_t n) {
    return n / 2 * 8 + n % 2;
}

/* For the lane's nth row. The whole warp must call. */
INLINE uint32_t look_up(const row_table *table, uint32_t n) {
    uint32_t word = table->held[0];
    UNROLLED(i, TILE_ROWS / 32)
        word = n / 8 == i ? table->held[i] : word;
    return (uint32_t)__nvvm_shfl_sync_idx_i32(~0U, (int)word, (int)(2 * PLACE + row_offset(n % 8)),
                                              31);
}

/* Of the lane's columns. `pitch` is in vec4s. */
INLINE uint64_t tensor_address(uint64_t tensor, const epilogue *e, uint32_t pitch, uint32_t row) {
    return tensor + 4UL * e->col + (uint64_t)row * (uint64_t)(16 * pitch);
}

/* These three are predicated by hand: the compiler would branch around each. */
INLINE outputs load_if(bool wanted, uint64_t address) {
    float v[4] = {0};
    __asm__ volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p ld.global" LOADED_F32 ", [%4]; }"
                     : "+f"(v[0]), "+f"(v[1]), "+f"(v[2]), "+f"(v[3])
                     : "l"(address), "r"((uint32_t)wanted));
    outputs values;
    UNROLLED(c, OUTPUTS)
        values[c] = v[c];
    return values;
}

INLINE void store_if(bool wanted, uint64_t address, outputs v) {
    __asm__ volatile(
        "{ .reg .pred p; setp.ne.b32 p, %5, 0; @p st.global" STORED_F32 "; }" ::"f"(v[0]),
        "f"(v[1]), "f"(v[OUTPUTS - 2]), "f"(v[OUTPUTS - 1]), "l"(address), "r"((uint32_t)wanted));
}

/* Nothing waits for it. Each value is added to once, so the bits repeat. */
INLINE void add_if(bool wanted, uint64_t address, outputs v) {
    __asm__ volatile(
        "{ .reg .pred p; setp.ne.b32 p, %5, 0; @p red.global.add" STORED_F32 "; }" ::"f"(v[0]),
        "f"(v[1]), "f"(v[OUTPUTS - 2]), "f"(v[OUTPUTS - 1]), "l"(address), "r"((uint32_t)wanted));
}

INLINE void store_bf16_if(bool wanted, uint64_t address, outputs v) {
    __asm__ volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0; @p st.global" STORED_BF16
                     "; }" ::"r"(pack_bf16(v[0], v[1])),
                     "r"(pack_bf16(v[OUTPUTS - 2], v[OUTPUTS - 1])), "l"(address),
                     "r"((uint32_t)wanted));
}

INLINE float times_normal_cdf(float x) {
    float t = reciprocal(1 + 0.2316419F * __builtin_fabsf(x));
    float series = 1.421413741F + t * (-1.453152027F + t * 1.061405429F);
    series = 0.254829592F + t * (-0.284496736F + t * series);
    float tail = 0.5F * t * series * power_of_two(-0.7213475204F * x * x);
    return x * (x > 0 ? 1 - tail : tail);
}

INLINE float gelu_argument(float x) {
    return x * (0.7978845608F + 0.0356774081F * x * x);
}

/* As in shaders/activation.glsl. */
INLINE float activate(uint32_t kind, float x) {
    if (kind == GELU_ERF)
        return times_normal_cdf(x);
    float logit = kind == SILU ? x : 2 * gelu_argument(x);
    return x * reciprocal(1 + power_of_two(-log2_e * logit));
}

/* Half the work, and right to 11 bits: enough for an operand, which keeps 8. */
INLINE float rough_gelu_tanh(float x) {
    float tanh;
    __asm__("tanh.approx.f32 %0, %1;" : "=f"(tanh) : "f"(gelu_argument(x)));
    return 0.5F * x * tanh + 0.5F * x;
}

/* An int8 operand's scales follow its last panel. */
INLINE uint64_t scales_of(const product *p, uint64_t operand, uint32_t stride) {
    return row_address(operand, stride, panels_of(p), 0);
}

INLINE void prepare_row(const product *p, epilogue *e, uint32_t i) {
    uint32_t row = e->first_row + 32 * i + LANE, y = (uint32_t)(row * e->per_line >> 40);
    uint32_t width = p->line - 1, pixel = row - y;
    uint32_t doubled = 2 * (pixel + (y + p->corner / 2) * width) + p->corner % 2;
    bool exists = row < p->rows && (stencil_of(p) == POINT || row - y * p->line != width);
    e->pixels.held[i] = exists ? pixel : dropped;
    e->result_rows.held[i] = exists && stencil_of(p) == DOUBLING ? doubled : e->pixels.held[i];
    if (FEATURES && p->to_operand)
        e->result_rows.held[i] = exists ? row + p->line + 1 : dropped;
    if (EIGHT_BIT)
        e->row_scales.held[i] =
            GLOBAL(uint32_t, scales_of(p, p->frames[0], p->x_stride) + 4UL * row);
}

/* Before the products, which then hide the time that its loads take. */
INLINE void start_epilogue(const product *p, epilogue *e, uint32_t row, uint32_t warp_col) {
    e->first_row = row;
    e->lane_row = row + 2 * PLACE;
    e->col = warp_col + QUAD * OUTPUTS;
    e->in_pitch = e->col < ceil_div(p->cols, 4) * 4;
    e->bias = load_if(p->bias && e->in_pitch, tensor_address(p->bias, e, 0, 0));
    if (EIGHT_BIT)
        e->col_scales = load_if(
            e->in_pitch, tensor_address(scales_of(p, p->weights, p->weights_stride), e, 0, 0));
    UNROLLED(i, TILE_ROWS / 32)
        prepare_row(p, e, i);
}

/* Of the lane's nth row, whose sums lie where those of row `held_as` began. */
INLINE outputs biased(const epilogue *e, const tile_sums sums, uint32_t n, uint32_t held_as) {
    outputs values;
    UNROLLED(c, OUTPUTS)
        values[c] = (float)sums[c / 2][held_as / 2 * 4 + c % 2 * 2 + held_as % 2];
    if (EIGHT_BIT)
        values *= e->col_scales * __nvvm_bitcast_i2f((int)look_up(&e->row_scales, n));
    if (FEATURES)
        values *= e->scale;
    return values + e->bias;
}

/* Where the lane's nth row lies, by that table. It exists if that is below row_limit. */
INLINE uint32_t row_by(const row_table *table, const epilogue *e, uint32_t n) {
    return STENCILS ? look_up(table, n) : e->lane_row + row_offset(n);
}

INLINE uint32_t row_limit(const product *p, bool has_cols) {
    return !has_cols ? 0 : STENCILS ? dropped : p->rows;
}

INLINE outputs load_residual(const product *p, const epilogue *e, uint32_t n) {
    uint32_t pixel = row_by(&e->pixels, e, n);
    return load_if(pixel < row_limit(p, p->residual && e->in_pitch),
                   tensor_address(p->residual, e, ceil_div(p->cols, 4), pixel));
}

INLINE outputs load_gate(const product *p, const epilogue *e, uint32_t row) {
    uint32_t gate_row = p->gate_split ? row >= p->gate_split : row;
    return p->gate ? load_if(e->in_pitch && row < p->rows,
                             tensor_address(p->gate, e, p->gate_pitch, gate_row))
                   : (outputs)1;
}

INLINE void store_in_tensor(const product *p, const epilogue *e, uint32_t n, outputs values) {
    uint32_t row = row_by(&e->result_rows, e, n);
    store_if(row < row_limit(p, e->in_pitch), tensor_address(p->result, e, p->result_stride, row),
             values);
}

INLINE void store_in_operand(const product *p, const epilogue *e, uint32_t n, outputs values) {
    uint32_t row = row_by(&e->result_rows, e, n);
    /* Without a stencil all of a lane's rows have one swizzle, and lie at constant distances. */
    uint32_t base = STENCILS ? row : e->lane_row;
    uint64_t address = row_address(p->result, p->result_stride, e->col / PANEL, 0) +
                       swizzled(base, e->col % PANEL * 2) + (uint64_t)base * ROW_BYTES;
    store_bf16_if(row < row_limit(p, e->col / PANEL < ceil_div(p->cols, PANEL)),
                  address + (STENCILS ? 0 : row_offset(n) * ROW_BYTES), values);
}

typedef enum { ANY_RESULT, PLAIN_OPERAND, GELU_OPERAND, GATED_TENSOR, IN_PLACE } result_kind;

INLINE result_kind kind_of(const product *p, const epilogue *e) {
    if (p->to_operand && !p->gate && !p->residual && p->activation == IDENTITY)
        return PLAIN_OPERAND;
    if (p->to_operand && !p->gate && !p->residual && p->activation == GELU_TANH)
        return GELU_OPERAND;
    bool one_gate = !p->gate_pitch || (p->gate_split && p->gate_split - e->first_row >= TILE_ROWS);
    if (p->to_operand || p->activation != IDENTITY || !one_gate)
        return ANY_RESULT;
    return p->result == p->residual ? IN_PLACE : GATED_TENSOR;
}

/* Hides the lane's place from the compiler, which would else work out the addresses of all its rows
 * long before they are needed, and spill them. */
INLINE void hide_place(epilogue *e) {
    __asm__ volatile("" : "+r"(e->lane_row), "+r"(e->col));
}

INLINE void write_half_operand(const product *p, epilogue *e, const tile_sums sums, uint32_t half,
                               bool gelu) {
    hide_place(e);
    UNROLLED(i, LANE_ROWS / 2) {
        uint32_t n = half * LANE_ROWS / 2 + i;
        outputs values = biased(e, sums, n, n);
        UNROLLED(c, OUTPUTS)
            values[c] = gelu ? rough_gelu_tanh(values[c]) : values[c];
        store_in_operand(p, e, n, values);
    }
}

/* Each batch of residuals costs a trip to memory, so it is as large as the free registers allow. */
INLINE void write_gated_tensor(const product *p, epilogue *e, const tile_sums sums) {
    enum { BATCH = FRAGMENTS * TILE_ROWS > 256 ? 5 : GROUPS == 3 ? 4 : 16 / FRAGMENTS };
    outputs gate = load_gate(p, e, e->first_row), residuals[BATCH];
    UNROLLED(batch, LANE_ROWS / BATCH) {
        hide_place(e);
        UNROLLED(i, BATCH)
            residuals[i] = load_residual(p, e, batch * BATCH + i);
        UNROLLED(i, BATCH) {
            uint32_t n = batch * BATCH + i;
            store_in_tensor(p, e, n, residuals[i] + gate * biased(e, sums, n, n));
        }
    }
}

INLINE void add_in_place(const product *p, epilogue *e, const tile_sums sums) {
    hide_place(e);
    outputs gate = load_gate(p, e, e->first_row);
    UNROLLED(n, LANE_ROWS) {
        uint32_t row = row_by(&e->result_rows, e, n);
        add_if(row < row_limit(p, e->in_pitch), tensor_address(p->result, e, p->result_stride, row),
               gate * biased(e, sums, n, n));
    }
}

/* Registers have no variable index, so after each turn the sums move up. */
INLINE void write_any_result(const product *p, const epilogue *e, tile_sums sums) {
    enum { TOGETHER = 4 };
    ROLLED for (uint32_t first = 0; first < LANE_ROWS; first += TOGETHER) {
        UNROLLED(i, TOGETHER) {
            uint32_t n = first + i;
            outputs values = biased(e, sums, n, i);
            if (p->activation != IDENTITY)
                UNROLLED(c, OUTPUTS)
                    values[c] = activate(p->activation, values[c]);
            values = load_residual(p, e, n) + load_gate(p, e, e->lane_row + row_offset(n)) * values;
            if (p->to_operand)
                store_in_operand(p, e, n, values);
            else
                store_in_tensor(p, e, n, values);
        }
        UNROLLED(f, FRAGMENTS)
            UNROLLED(i, 2 * (LANE_ROWS - TOGETHER)) {
                sums[f][i] = sums[f][i + 2 * TOGETHER];
            }
    }
}

#endif
