#include "engine/qwen/block.h"

#include "engine/ops/attention.h"
#include "engine/ops/delta_rule.h"
#include "engine/ops/glu.h"
#include "engine/ops/heads.h"

#include <math.h>

rf_qwen_positions rf_qwen_positions_of(rf_graph *g, const rf_qwen_dims *dims, uint32_t tokens,
                                       uint32_t rows) {
    float *turns = rf_graph_host_memory(g, (size_t)rows * dims->rotary * sizeof *turns);
    for (uint32_t col = 0; turns && col < dims->rotary; col += 2) {
        double frequency = pow(dims->theta, -(double)col / dims->rotary);
        for (size_t row = 0; row < rows; row++) {
            turns[row * dims->rotary + col] = (float)cos((double)row * frequency);
            turns[row * dims->rotary + col + 1] = (float)sin((double)row * frequency);
        }
    }
    rf_qwen_positions positions = {
        tokens, .turns = rf_tensor_upload(g, turns, RF_DTYPE_F32, rows, dims->rotary)};
    positions.mask = rf_causal_mask(g, dims->heads, rows, tokens);
    return positions;
}

static bool is_qwen_3_5(const rf_qwen_dims *dims) {
    return dims->attention_period != 0;
}

/* Qwen3.5's norms scale by 1 + weight, but for Gated DeltaNet's. */
static float norm_offset(const rf_qwen_dims *dims) {
    return is_qwen_3_5(dims) && !dims->is_converted ? 1 : 0;
}

rf_row_steps rf_qwen_load_norm(const rf_loader *l, const rf_qwen_dims *dims, const char *name) {
    return (rf_row_steps){RF_RMS_NORM, (float)dims->epsilon, rf_load_vector(l, name, dims->width),
                          .scale_offset = norm_offset(dims)};
}

static rf_qwen_attention load_attention(const rf_loader *l, const rf_qwen_dims *dims) {
    uint32_t queries = dims->heads * dims->head, keys = dims->key_heads * dims->head;
    rf_qwen_attention w;
    w.q =
        rf_load_unbiased(l, "self_attn.q_proj", queries * (is_qwen_3_5(dims) ? 2 : 1), dims->width);
    w.k = rf_load_unbiased(l, "self_attn.k_proj", keys, dims->width);
    w.v = rf_load_unbiased(l, "self_attn.v_proj", keys, dims->width);
    w.out = rf_load_unbiased(l, "self_attn.o_proj", dims->width, queries);
    w.q_norm = rf_load_vector(l, "self_attn.q_norm.weight", dims->head);
    w.k_norm = rf_load_vector(l, "self_attn.k_norm.weight", dims->head);
    return w;
}

static rf_qwen_delta_net load_delta_net(const rf_loader *l, const rf_qwen_dims *dims) {
    uint32_t heads = dims->delta_value_heads, values = heads * dims->delta_value_head;
    uint32_t all = 2 * dims->delta_key_heads * dims->delta_key_head + values;
    rf_qwen_delta_net w;
    w.qkv = rf_load_unbiased(l, "linear_attn.in_proj_qkv", all, dims->width);
    w.z = rf_load_unbiased(l, "linear_attn.in_proj_z", values, dims->width);
    w.a = rf_load_unbiased(l, "linear_attn.in_proj_a", heads, dims->width);
    w.b = rf_load_unbiased(l, "linear_attn.in_proj_b", heads, dims->width);
    w.out = rf_load_unbiased(l, "linear_attn.out_proj", dims->width, values);
    w.conv = rf_load_vector(l, "linear_attn.conv1d.weight", all * dims->conv_taps);
    w.rates = rf_load_vector(l, "linear_attn.A_log", heads);
    w.bias = rf_load_vector(l, "linear_attn.dt_bias", heads);
    w.norm = rf_load_vector(l, "linear_attn.norm.weight", dims->delta_value_head);
    return w;
}

rf_qwen_block rf_qwen_load_block(const rf_loader *top, const rf_qwen_dims *dims, uint32_t index) {
    rf_loader l = rf_loader_within(top, "layers.%u.", index);
    rf_qwen_block w = {.attends = !is_qwen_3_5(dims) || (index + 1) % dims->attention_period == 0};
    w.mixer_norm = rf_qwen_load_norm(&l, dims, "input_layernorm.weight");
    if (w.attends)
        w.attention = load_attention(&l, dims);
    else
        w.delta_net = load_delta_net(&l, dims);
    w.mlp_norm = rf_qwen_load_norm(&l, dims, "post_attention_layernorm.weight");
    w.gate = rf_load_unbiased(&l, "mlp.gate_proj", dims->ffn, dims->width);
    w.up = rf_load_unbiased(&l, "mlp.up_proj", dims->ffn, dims->width);
    w.down = rf_load_unbiased(&l, "mlp.down_proj", dims->width, dims->ffn);
    return w;
}

static rf_operand gated(rf_graph *g, rf_glu_kind kind, rf_operand gate, rf_operand x) {
    return rf_glu(g, &(rf_glu_inputs){kind, {.x = gate}, {.x = x}, .cols = x.cols});
}

static rf_operand attend(rf_graph *g, const rf_qwen_dims *dims, const rf_qwen_attention *w,
                         const rf_qwen_positions *positions, rf_operand h) {
    /* Qwen3.5 projects each head's queries, and then as many gates. */
    rf_operand projected = rf_project(g, h, &w->q);
    rf_head_steps queries = {dims->heads,
                             dims->head,
                             .gap = is_qwen_3_5(dims) ? dims->head : 0,
                             .scale = w->q_norm,
                             .scale_offset = norm_offset(dims),
                             .epsilon = (float)dims->epsilon,
                             .turns = positions->turns,
                             .half_split = true};
    rf_operand q = rf_heads(g, projected, queries);

    /* Nothing attends to padding, so it needs no keys or values. */
    h.rows = positions->tokens;
    rf_head_steps keys = queries;
    keys.gap = 0;
    keys.group = dims->heads / dims->key_heads;
    keys.scale = w->k_norm;
    rf_operand k = rf_heads(g, rf_project(g, h, &w->k), keys);
    rf_operand v = rf_heads(g, rf_project(g, h, &w->v),
                            (rf_head_steps){dims->heads, dims->head, .group = keys.group});

    rf_attention_options options = {dims->heads, 1 / sqrtf((float)dims->head),
                                    .bias = positions->mask};
    rf_operand y = rf_attention(g, q, k, v, options);
    if (!is_qwen_3_5(dims))
        return y;
    rf_head_steps gates = {dims->heads, dims->head, .first = dims->head, .gap = dims->head};
    return gated(g, RF_SIGMOID_GLU, rf_heads(g, projected, gates), y);
}

/* SiLU(Z h) * RMS(DeltaRule(SiLU(Conv(QKV h)), A h, B h)) */
static rf_operand recur(rf_graph *g, const rf_qwen_dims *dims, const rf_qwen_delta_net *w,
                        rf_operand h) {
    rf_delta_rule_inputs inputs = {.rates = w->rates, .bias = w->bias};
    inputs.qkv = rf_causal_convolution(g, rf_linear(g, h, &w->qkv), w->conv, dims->conv_taps);
    inputs.a = rf_linear(g, h, &w->a);
    inputs.b = rf_linear(g, h, &w->b);
    rf_delta_rule_shape shape = {dims->delta_key_heads,
                                 dims->delta_value_heads,
                                 dims->delta_key_head,
                                 dims->delta_value_head,
                                 .heads_alternate = dims->is_converted,
                                 .rates_are_signed = dims->is_converted};
    rf_head_steps norm = {shape.value_heads, shape.value_head, .scale = w->norm,
                          .epsilon = (float)dims->epsilon};
    rf_operand y = rf_heads(g, rf_gated_delta_rule(g, inputs, shape), norm);
    return gated(g, RF_SWIGLU, rf_project(g, h, &w->z), y);
}

rf_tensor rf_qwen_run_block(rf_graph *g, const rf_qwen_dims *dims, const rf_qwen_block *w,
                            const rf_qwen_positions *positions, rf_tensor x) {
    /* x += Out Mixer(RMS(x)) */
    rf_operand h = rf_rows(g, x, w->mixer_norm);
    h = w->attends ? attend(g, dims, &w->attention, positions, h)
                   : recur(g, dims, &w->delta_net, h);
    x = rf_linear_then(g, h, w->attends ? &w->attention.out : &w->delta_net.out,
                       (rf_epilogue){.residual = x, .in_place = true});

    /* x += Down(SiLU(Gate RMS(x)) * Up RMS(x)) */
    h = rf_rows(g, x, w->mlp_norm);
    rf_operand gate = rf_project(g, h, &w->gate);
    h = gated(g, RF_SWIGLU, gate, rf_project(g, h, &w->up));
    return rf_linear_then(g, h, &w->down, (rf_epilogue){.residual = x, .in_place = true});
}
