#include "engine/wan/dit.h"

#include "base/alloc.h"
#include "engine/ops/attention.h"
#include "engine/ops/elements.h"
#include "engine/ops/product.h"
#include "engine/ops/rows.h"

#include <math.h>

typedef struct {
    rf_layer q, k, v, o;
    rf_row_steps q_norm, k_norm;
} attention;

typedef struct {
    rf_tensor modulation;
    attention self, cross;
    rf_row_steps cross_norm;
    rf_layer ffn_up, ffn_down;
} block;

struct rf_dit {
    rf_dit_dims dims;
    rf_layer patch, text_in, text_out, time_in, time_out, time_projection, head;
    rf_tensor head_modulation;
    block blocks[];
};

/* The parts of a block's modulation, each as wide as the model. */
enum { SHIFT1, SCALE1, GATE1, SHIFT2, SCALE2, GATE2, MODULATIONS };

enum { PATCH_VALUES = RF_DIT_PATCH * RF_DIT_PATCH };

static attention load_attention(const rf_loader *outer, const char *name, const rf_dit_dims *dims) {
    rf_loader l = rf_loader_within(outer, "%s.", name);
    attention w = {.q_norm = {RF_RMS_NORM, .epsilon = dims->epsilon},
                   .k_norm = {RF_RMS_NORM, .epsilon = dims->epsilon}};
    w.q = rf_load_linear(&l, "to_q", dims->width, dims->width);
    w.k = rf_load_linear(&l, "to_k", dims->width, dims->width);
    w.v = rf_load_linear(&l, "to_v", dims->width, dims->width);
    w.o = rf_load_linear(&l, "to_out.0", dims->width, dims->width);
    w.q_norm.scale = rf_load_vector(&l, "norm_q.weight", dims->width);
    w.k_norm.scale = rf_load_vector(&l, "norm_k.weight", dims->width);
    return w;
}

static block load_block(const rf_loader *l, const rf_dit_dims *dims) {
    block w = {.cross_norm = {RF_LAYER_NORM, .epsilon = dims->epsilon}};
    w.modulation = rf_load_vector(l, "scale_shift_table", MODULATIONS * dims->width);
    w.self = load_attention(l, "attn1", dims);
    w.cross_norm.scale = rf_load_vector(l, "norm2.weight", dims->width);
    w.cross_norm.shift = rf_load_vector(l, "norm2.bias", dims->width);
    w.cross = load_attention(l, "attn2", dims);
    w.ffn_up = rf_load_linear(l, "ffn.net.0.proj", dims->ffn, dims->width);
    w.ffn_down = rf_load_linear(l, "ffn.net.2", dims->width, dims->ffn);
    return w;
}

rf_dit *rf_dit_load(rf_graph *g, rf_source source, const rf_dit_dims *dims, rf_error *err) {
    rf_dit *dit = rf_calloc(1, sizeof *dit + dims->blocks * sizeof *dit->blocks, err);
    if (!dit)
        return NULL;
    dit->dims = *dims;
    uint32_t width = dims->width;
    rf_loader top = {.g = g, .source = source, .settle = true};
    rf_loader l = rf_loader_within(&top, "condition_embedder.");
    dit->time_projection = rf_load_linear(&l, "time_proj", MODULATIONS * width, width);
    dit->time_in = rf_load_linear(&l, "time_embedder.linear_1", width, dims->time_width);
    dit->time_out = rf_load_linear(&l, "time_embedder.linear_2", width, width);
    dit->text_in = rf_load_linear(&l, "text_embedder.linear_1", width, dims->text_width);
    dit->text_out = rf_load_linear(&l, "text_embedder.linear_2", width, width);
    dit->patch = rf_load_linear(&top, "patch_embedding", width, PATCH_VALUES * dims->channels);
    dit->head = rf_load_linear(&top, "proj_out", PATCH_VALUES * dims->channels, width);
    dit->head_modulation = rf_load_vector(&top, "scale_shift_table", 2 * width);
    for (uint32_t i = 0; i < dims->blocks; i++) {
        l = rf_loader_within(&top, "blocks.%u.", i);
        dit->blocks[i] = load_block(&l, dims);
    }
    return dit;
}

rf_grid rf_dit_grid(const rf_latent *latent) {
    return (rf_grid){(uint32_t)latent->shape[1], (uint32_t)latent->shape[2] / RF_DIT_PATCH,
                     (uint32_t)latent->shape[3] / RF_DIT_PATCH};
}

rf_dit_layout rf_dit_lay_out(rf_graph *g, const rf_dit *dit, rf_grid grid) {
    rf_tensor turns = rf_rope_turns(g, grid, dit->dims.width / dit->dims.heads);
    rf_graph_settle(g, turns.at);
    return (rf_dit_layout){grid, turns};
}

rf_operand rf_dit_embed_text(rf_graph *g, const rf_dit *dit, rf_tensor encoding) {
    rf_operand h = rf_linear_operand(g, rf_operand_of(g, encoding), &dit->text_in,
                                     (rf_epilogue){.activation = RF_GELU_TANH});
    h = rf_linear_operand(g, h, &dit->text_out, (rf_epilogue){0});
    rf_graph_settle(g, h.at);
    return h;
}

/* What every block of a pass reads. */
typedef struct {
    const rf_dit_dims *dims;
    rf_tensor turns, time_modulation;
    rf_operand text;
} conditions;

/* Queries from x; keys and values from `context`, whose last row may stand for several. */
static rf_operand attend(rf_graph *g, const attention *w, const rf_dit_dims *dims, rf_operand x,
                         rf_operand context, rf_tensor turns, uint32_t last_repeats) {
    rf_row_steps q_steps = w->q_norm, k_steps = w->k_norm;
    q_steps.turns = k_steps.turns = turns;
    rf_operand q = rf_rows(g, rf_linear(g, x, &w->q), q_steps);
    rf_operand k = rf_rows(g, rf_linear(g, context, &w->k), k_steps);
    rf_attention_options options = {dims->heads, sqrtf((float)dims->heads / (float)dims->width),
                                    .last_key_repeats = last_repeats};
    return rf_attention(g, q, k, rf_linear(g, context, &w->v), options);
}

static rf_tensor part(rf_tensor modulation, uint32_t index, const rf_dit_dims *dims) {
    return rf_tensor_slice(modulation, index * dims->width, dims->width);
}

/* LN(x) * (1 + scale) + shift */
static rf_operand modulate(rf_graph *g, rf_tensor x, rf_tensor scale, rf_tensor shift,
                           const rf_dit_dims *dims) {
    return rf_rows(g, x,
                   (rf_row_steps){RF_LAYER_NORM, dims->epsilon, scale, shift, .scale_offset = 1});
}

static rf_tensor run_block(rf_graph *g, const block *w, rf_tensor x, const conditions *c) {
    const rf_dit_dims *dims = c->dims;
    rf_tensor m = rf_combine(g, (rf_sum){{{1, w->modulation}, {1, c->time_modulation}}});

    /* x += gate1 * SelfAttn(LN(x) * (1 + scale1) + shift1) */
    rf_operand h = modulate(g, x, part(m, SCALE1, dims), part(m, SHIFT1, dims), dims);
    h = attend(g, &w->self, dims, h, h, c->turns, 0);
    x = rf_linear_then(g, h, &w->self.o,
                       (rf_epilogue){.gate = part(m, GATE1, dims), .residual = x});

    /* x += CrossAttn(LN_affine(x), text) */
    h = rf_rows(g, x, w->cross_norm);
    h = attend(g, &w->cross, dims, h, c->text, (rf_tensor){0}, RF_WAN_TEXT_ROWS - c->text.rows);
    x = rf_linear_then(g, h, &w->cross.o, (rf_epilogue){.residual = x});

    /* x += gate2 * Down GELU(Up (LN(x) * (1 + scale2) + shift2)) */
    h = modulate(g, x, part(m, SCALE2, dims), part(m, SHIFT2, dims), dims);
    h = rf_linear_operand(g, h, &w->ffn_up, (rf_epilogue){.activation = RF_GELU_TANH});
    return rf_linear_then(g, h, &w->ffn_down,
                          (rf_epilogue){.gate = part(m, GATE2, dims), .residual = x});
}

/* From [C,T,H,W] to a row per token, ordered by channel, then y, then x. */
static rf_tensor to_patches(rf_graph *g, rf_tensor latent, rf_grid grid, uint32_t channels) {
    uint32_t line = RF_DIT_PATCH * grid.width, lines_of_tokens = grid.frames * grid.height;
    rf_walk walk = {.axes = {{lines_of_tokens, RF_DIT_PATCH * line},
                             {grid.width, RF_DIT_PATCH},
                             {channels, latent.cols / channels},
                             {RF_DIT_PATCH, line},
                             {RF_DIT_PATCH, 1}}};
    return rf_gather(g, latent, walk, PATCH_VALUES * channels);
}

/* The head orders a token's values by y, then x, then channel. */
static rf_tensor from_patches(rf_graph *g, rf_tensor patches, rf_grid grid, uint32_t channels) {
    rf_walk walk = {.axes = {{channels, 1},
                             {grid.frames * grid.height, grid.width * patches.cols},
                             {RF_DIT_PATCH, RF_DIT_PATCH * channels},
                             {grid.width, patches.cols},
                             {RF_DIT_PATCH, channels}}};
    return rf_gather(g, patches, walk, patches.rows * patches.cols);
}

static rf_tensor embed_time(rf_graph *g, const rf_dit *dit, double timestep) {
    rf_operand h = rf_operand_of(g, rf_timestep_waves(g, timestep, dit->dims.time_width));
    h = rf_linear_operand(g, h, &dit->time_in, (rf_epilogue){.activation = RF_SILU});
    return rf_linear(g, h, &dit->time_out);
}

rf_tensor rf_dit_predict(rf_graph *g, const rf_dit *dit, const rf_dit_layout *layout,
                         rf_tensor latent, double timestep, rf_operand text) {
    const rf_dit_dims *dims = &dit->dims;
    rf_tensor time = embed_time(g, dit, timestep);
    rf_operand activated = rf_rows(g, time, (rf_row_steps){.activation = RF_SILU});
    conditions c = {dims, layout->turns, rf_linear(g, activated, &dit->time_projection), text};

    rf_tensor patches = to_patches(g, latent, layout->grid, dims->channels);
    rf_tensor x = rf_linear(g, rf_operand_of(g, patches), &dit->patch);
    for (uint32_t i = 0; i < dims->blocks; i++)
        x = run_block(g, &dit->blocks[i], x, &c);

    /* The head is modulated by the time embedding itself, not by its projection. */
    rf_tensor shift =
        rf_combine(g, (rf_sum){{{1, part(dit->head_modulation, 0, dims)}, {1, time}}});
    rf_tensor scale =
        rf_combine(g, (rf_sum){{{1, part(dit->head_modulation, 1, dims)}, {1, time}}});
    patches = rf_linear(g, modulate(g, x, scale, shift, dims), &dit->head);
    return from_patches(g, patches, layout->grid, dims->channels);
}
