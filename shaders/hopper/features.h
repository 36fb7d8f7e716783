/* What gemm.c does with its sums under FEATURES: it writes a feature map, or a tensor with only a
 * bias. With one fragment, a lane's columns of a feature map are one word. */
#ifndef RF_SHADERS_HOPPER_FEATURES_H
#define RF_SHADERS_HOPPER_FEATURES_H

#include "shaders/hopper/epilogue.h"

/* As in shaders/operand.glsl. */
INLINE int stored_exponent(uint64_t operand) {
    int peak = (int)(GLOBAL(uint32_t, operand) >> 23) - 127;
    bool zero_or_infinite = peak == -127 || peak == 128;
    return zero_or_infinite || (peak >= -6 && peak < 15) ? 0 : peak < -27 ? 40 : 13 - peak;
}

INLINE float scale_of_sums(const product *p) {
    return power_of_two((float)(-stored_exponent(p->frames[0]) - stored_exponent(p->weights)));
}

/* Zero if it is not wanted. */
INLINE uint32_t load_word_if(bool wanted, uint64_t address) {
    uint32_t word = 0;
    __asm__ volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.b32 %0, [%1]; }"
                     : "+r"(word)
                     : "l"(address), "r"((uint32_t)wanted));
    return word;
}

INLINE void store_word_if(bool wanted, uint64_t address, uint32_t word) {
    __asm__ volatile(
        "{ .reg .pred p; setp.ne.b32 p, %2, 0; @p st.global.b32 [%1], %0; }" ::"r"(word),
        "l"(address), "r"((uint32_t)wanted));
}

/* Within a feature map, or `dropped`. The whole warp must call. */
INLINE uint32_t place_of(const product *p, const epilogue *e, uint32_t n) {
    uint32_t row = row_by(&e->result_rows, e, n);
    bool exists = row < row_limit(p, e->col / PANEL < ceil_div(p->cols, PANEL));
    return exists ? row * ROW_BYTES + swizzled(row, e->col % PANEL * 2) : dropped;
}

INLINE uint64_t panel_of(const product *p, const epilogue *e, uint64_t feature_map) {
    return row_address(feature_map, p->result_stride, e->col / PANEL, 0);
}

/* Before the products, like start_epilogue. */
INLINE void start_features(const product *p, epilogue *e) {
    e->slopes = load_gate(p, e, 0);
    UNROLLED(n, FEATURES ? LANE_ROWS : 0)
        e->first_residual[n] = 0;
    if (!p->residual)
        return;
    UNROLLED(n, FEATURES ? LANE_ROWS : 0) {
        uint32_t place = place_of(p, e, n);
        e->first_residual[n] = load_word_if(place != dropped, panel_of(p, e, p->residual) + place);
    }
}

/* Each batch of the second residual costs a trip to memory. */
INLINE void write_feature_map(const product *p, epilogue *e, const tile_sums sums,
                              uint32_t residuals) {
    enum { BATCH = 8 };
    UNROLLED(batch, FEATURES ? LANE_ROWS / BATCH : 0) {
        hide_place(e);
        uint32_t places[BATCH], second[BATCH];
        UNROLLED(i, BATCH) {
            places[i] = place_of(p, e, batch * BATCH + i);
            if (residuals == 2)
                second[i] =
                    load_word_if(places[i] != dropped, panel_of(p, e, p->frames[1]) + places[i]);
        }
        UNROLLED(i, BATCH) {
            uint32_t n = batch * BATCH + i;
            outputs values = biased(e, sums, n, n);
            UNROLLED(c, 2) {
                UNROLLED(r, residuals)
                    values[c] += p->residual_weights[r] *
                                 unpack_f16(r ? second[i] : e->first_residual[n], c);
                values[c] = values[c] > 0 ? values[c] : values[c] * e->slopes[c];
            }
            store_word_if(places[i] != dropped, panel_of(p, e, p->result) + places[i],
                          pack_features(values[0], values[1]));
        }
    }
}

INLINE void write_features(const product *p, epilogue *e, const tile_sums sums) {
    if (!p->to_operand) {
        hide_place(e);
        UNROLLED(n, LANE_ROWS)
            store_in_tensor(p, e, n, biased(e, sums, n, n));
    } else if (!p->residual) {
        write_feature_map(p, e, sums, 0);
    } else if (!p->frames[1]) {
        write_feature_map(p, e, sums, 1);
    } else {
        write_feature_map(p, e, sums, 2);
    }
}

#endif
