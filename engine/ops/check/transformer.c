#include "engine/ops/check/transformer.h"

#include "base/numbers.h"
#include "engine/ops/reference/transformer.h"
#include "engine/ops/streams.h"

#include <math.h>
#include <string.h>

static rf_matrix_case random_matrix(rf_check *t, uint32_t rows, uint32_t cols, float scale) {
    return (rf_matrix_case){rf_check_random(t, (size_t)rows * cols, scale), rows, cols};
}

static rf_tensor upload(rf_check *t, rf_matrix_case x) {
    return rf_check_upload(t, x.values, x.rows, x.cols);
}

static rf_operand upload_operand(rf_check *t, rf_matrix_case x) {
    return rf_operand_of(t->g, upload(t, x));
}

typedef struct {
    const char *name;
    uint32_t rows;
    float range;
    rf_head_steps steps; /* it has a norm if it has an epsilon */
    uint32_t rotary;
} heads_case;

static void check_heads(rf_check *t, heads_case h) {
    rf_check_case(t, "heads %s", h.name);
    rf_head_steps s = h.steps;
    rf_matrix_case x = random_matrix(t, h.rows, s.first + s.heads * (s.head + s.gap), h.range);
    rf_matrix_case absent = {0};
    rf_matrix_case scale = s.epsilon ? random_matrix(t, 1, s.head, 1) : absent;
    rf_matrix_case turns = h.rotary ? random_matrix(t, h.rows, h.rotary, 0.5F) : absent;
    float *want = rf_check_zeros(t, (size_t)h.rows * s.heads * s.head);
    rf_heads_ref(want, x, s, scale.values, turns);
    s.scale = upload(t, scale);
    s.turns = upload(t, turns);
    rf_check_operand(t, rf_heads(t->g, upload_operand(t, x), s), want, 1e-4);
}

static void check_glu(rf_check *t, rf_glu_kind kind, uint32_t rows, uint32_t cols, float range) {
    rf_check_case(t, "glu %d, %ux%u, up to %g", kind, rows, cols, 2 * range);
    rf_matrix_case gate = random_matrix(t, rows, 2 * cols, range);
    rf_matrix_case up = random_matrix(t, rows, cols + 4, 4 * range);
    float *want = rf_check_zeros(t, (size_t)rows * cols);
    for (size_t row = 0; row < rows; row++)
        for (size_t col = 0; col < cols; col++)
            want[row * cols + col] = rf_glu_ref(kind, gate.values[row * gate.cols + cols + col],
                                                up.values[row * up.cols + 4 + col]);
    rf_glu_input gates = {upload_operand(t, gate), cols}, ups = {upload_operand(t, up), 4};
    rf_check_operand(t, rf_glu(t->g, &(rf_glu_inputs){kind, gates, ups, .cols = cols}), want, 1e-4);
}

static void check_glu_after(rf_check *t, uint32_t rows, uint32_t before_cols, uint32_t cols) {
    rf_check_case(t, "glu after %u columns, %ux%u", before_cols, rows, cols);
    rf_matrix_case before = random_matrix(t, rows, before_cols, 0x1p18F);
    rf_matrix_case x = random_matrix(t, rows, cols, 256);
    float *want = rf_check_zeros(t, (size_t)rows * (before_cols + cols)), *next = want;
    for (size_t row = 0; row < rows; row++) {
        next = mempcpy(next, before.values + row * before_cols, before_cols * sizeof *next);
        for (const float *value = x.values + row * cols; value < x.values + (row + 1) * cols;
             value++)
            *next++ = rf_glu_ref(RF_SWIGLU, *value, *value);
    }
    rf_glu_input both = {.x = upload_operand(t, x)};
    rf_glu_inputs inputs = {RF_SWIGLU, both, both, cols, upload_operand(t, before)};
    rf_check_operand(t, rf_glu(t->g, &inputs), want, 1e-4);
}

/* The second is beyond f16, so the two have different scales. */
static void check_join_rows(rf_check *t, uint32_t a_rows, uint32_t b_rows, uint32_t cols) {
    rf_check_case(t, "join %u and %u rows of %u", a_rows, b_rows, cols);
    rf_matrix_case a = random_matrix(t, a_rows, cols, 1),
                   b = random_matrix(t, b_rows, cols, 0x1p17F);
    float *want = rf_check_zeros(t, (size_t)(a_rows + b_rows) * cols);
    memcpy(mempcpy(want, a.values, sizeof *want * a_rows * cols), b.values,
           sizeof *want * b_rows * cols);
    rf_check_operand(t, rf_join_rows(t->g, upload_operand(t, a), upload_operand(t, b)), want, 1e-4);
}

static void check_add_normed(rf_check *t, uint32_t rows, uint32_t cols, float range,
                             bool has_gate) {
    rf_check_case(t, "add normed, %ux%u, up to %g", rows, cols, 2 * range);
    rf_matrix_case x = random_matrix(t, rows, cols, 1), y = random_matrix(t, rows, cols, range);
    rf_matrix_case scale = random_matrix(t, 1, cols, 1);
    rf_matrix_case gate = has_gate ? random_matrix(t, 1, cols, 2) : (rf_matrix_case){0};
    rf_gated_norm norm = {upload(t, scale), upload(t, gate), 1e-5F};
    float *want = rf_check_zeros(t, (size_t)rows * cols);
    rf_add_normed_ref(want, x.values, y, scale.values, gate.values, norm.epsilon);
    rf_check_tensor(t, rf_add_normed(t->g, upload(t, x), upload_operand(t, y), norm), want, 1e-4);
}

/* Each query is held against plain attention to the keys that it may see. */
static void check_causal_mask(rf_check *t, uint32_t queries, uint32_t keys, uint32_t head) {
    enum { HEADS = 2 };
    rf_check_case(t, "causal attention, %ux%u, heads of %u", queries, keys, head);
    uint32_t cols = HEADS * head;
    rf_matrix_case q = random_matrix(t, queries, cols, 1);
    rf_matrix_case k = random_matrix(t, keys, cols, 1);
    rf_matrix_case v = random_matrix(t, keys, cols, 1);
    float *want = rf_check_zeros(t, (size_t)queries * cols), scale = 1 / sqrtf((float)head);
    for (uint32_t i = 0; i < queries; i++)
        rf_attention_ref(want + (size_t)i * cols,
                         &(rf_attention_case){1, RF_MIN(i + 1, keys), HEADS, head,
                                              q.values + (size_t)i * cols, k.values, v.values,
                                              .scale = scale});
    rf_attention_options options = {HEADS, scale,
                                    .bias = rf_causal_mask(t->g, HEADS, queries, keys)};
    rf_operand got = rf_attention(t->g, upload_operand(t, q), upload_operand(t, k),
                                  upload_operand(t, v), options);
    rf_check_operand(t, got, want, 1.5 * rf_check_rounding(t));
}

static void check_causal_convolution(rf_check *t, uint32_t rows, uint32_t cols, uint32_t taps) {
    rf_check_case(t, "causal convolution, %ux%u, %u taps", rows, cols, taps);
    rf_matrix_case x = random_matrix(t, rows, cols, 1);
    rf_matrix_case weights = random_matrix(t, 1, cols * taps, 1);
    float *want = rf_check_zeros(t, (size_t)rows * cols);
    rf_causal_convolution_ref(want, x, weights.values, taps);
    rf_check_tensor(t, rf_causal_convolution(t->g, upload(t, x), upload(t, weights), taps), want,
                    1e-5);
}

static void check_delta_rule(rf_check *t, uint32_t rows, rf_delta_rule_shape s, float range) {
    rf_check_case(t, "delta rule, %u tokens, %u heads of %ux%u", rows, s.value_heads, s.key_head,
                  s.value_head);
    uint32_t heads = s.value_heads, cols = heads * s.value_head;
    rf_matrix_case qkv = random_matrix(t, rows, 2 * s.key_heads * s.key_head + cols, range);
    rf_matrix_case a = random_matrix(t, rows, heads, 4);
    rf_matrix_case b = random_matrix(t, rows, heads, 1);
    rf_matrix_case bias = random_matrix(t, 1, heads, 1);
    float *rates = rf_check_zeros(t, heads), *want = rf_check_zeros(t, (size_t)rows * cols);
    for (uint32_t i = 0; i < heads; i++) /* from a short memory to a long one */
        rates[i] = s.rates_are_signed ? -expf(-(float)i) : -(float)i;
    rf_gated_delta_rule_ref(want,
                            &(rf_delta_rule_case){s, qkv, a.values, b.values, rates, bias.values},
                            rf_check_zeros(t, s.key_head));
    rf_delta_rule_inputs inputs = {upload(t, qkv), upload(t, a), upload(t, b),
                                   rf_check_upload(t, rates, 1, heads), upload(t, bias)};
    rf_check_operand(t, rf_gated_delta_rule(t->g, inputs, s), want, 1e-4);
}

void rf_check_transformer(rf_check *t) {
    static const heads_case heads_cases[] = {
        {"repeated, beyond f16", 5, 0x1p22F, .steps = {6, 32, .group = 3}},
        {"in neighbouring pairs", 37, 1, {3, 128, .first = 36, .epsilon = 1e-6F}, 128},
        {"half split, beyond f16", 33, 0x1p22F, {2, 128, .epsilon = 1, .half_split = true}, 128},
        {"partly turned",
         70,
         1,
         {4, 64, .gap = 64, .group = 2, .scale_offset = 1, .epsilon = 1, .half_split = true},
         24},
    };
    for (size_t i = 0; i < RF_COUNT(heads_cases); i++)
        check_heads(t, heads_cases[i]);
    check_glu(t, RF_SIGMOID_GLU, 1, 4, 1);
    check_glu(t, RF_SWIGLU, 37, 100, 2);
    check_glu(t, RF_SWIGLU, 9, 64, 0x1p16F);
    check_glu(t, RF_SITU_GLU, 37, 100, 8);
    check_glu(t, RF_SITU_GLU, 3, 36, 0x1p-6F);
    check_causal_mask(t, 75, 75, 64);
    check_causal_mask(t, 70, 9, 64);
    check_causal_convolution(t, 2, 4, 4);
    check_causal_convolution(t, 37, 100, 3);
    check_delta_rule(t, 70, (rf_delta_rule_shape){2, 6, 128, .value_head = 32}, 1);
    check_delta_rule(t, 9, (rf_delta_rule_shape){2, 4, 32, 64, true, true}, 0x1p22F);
    check_glu_after(t, 37, 64, 44);
    check_join_rows(t, 13, 70, 38);
    check_add_normed(t, 1, 32, 1, false);
    check_add_normed(t, 19, 672, 0x1p20F, true);
}
