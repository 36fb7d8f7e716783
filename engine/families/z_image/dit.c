#include "engine/families/z_image/dit.h"

#include "base/numbers.h"
#include "engine/ops/glu.h"
#include "engine/ops/streams.h"
#include "engine/still/layers.h"

enum { MAX_TIME_WIDTH = 256 };
enum { TOKEN_MULTIPLE = 32 }; /* the caption and the image are each padded to this */
enum { SCALE1, GATE1, SCALE2, GATE2, MODULATIONS };

static const float head_epsilon = 1e-6F;

/* Attention and the feed-forward each lie between two norms. */
typedef struct {
    rf_row_steps before;
    rf_gated_norm after;
} norm_pair;

typedef struct {
    rf_layer modulation; /* absent in the context refiner */
    norm_pair attention_norms, ffn_norms;
    rf_normed_attention attention;
    rf_layer gate, up, down;
} block;

typedef struct {
    rf_still_dit base;
    rf_layer time_in, time_out, patch, caption, head_modulation, head;
    rf_row_steps caption_norm;
    rf_tensor caption_pad, image_pad;
} weights;

const char *const rf_z_image_sections[] = {"noise_refiner", "context_refiner", "layers"};

static uint32_t time_width(const rf_still_dims *d) {
    return RF_MIN(d->width, MAX_TIME_WIDTH);
}

static rf_row_steps load_norm(const rf_loader *l, const char *name, uint32_t width,
                              const rf_still_dims *d) {
    return (rf_row_steps){RF_RMS_NORM, (float)d->epsilon, .scale = rf_load_vector(l, name, width)};
}

static norm_pair load_norms(const rf_loader *outer, const char *name, const rf_still_dims *d) {
    rf_loader l = rf_loader_within(outer, "%s_", name);
    norm_pair norms = {.before = load_norm(&l, "norm1.weight", d->width, d)};
    norms.after =
        (rf_gated_norm){rf_load_vector(&l, "norm2.weight", d->width), .epsilon = (float)d->epsilon};
    return norms;
}

static void load_block(const rf_loader *top, const void *dit, uint32_t section, uint32_t index,
                       void *into) {
    const rf_still_dims *d = &((const rf_still_dit *)dit)->dims;
    rf_loader l = rf_loader_within(top, "%s.%u.", rf_z_image_sections[section], index);
    block *w = into;
    if (section != RF_Z_CONTEXT_REFINER) {
        rf_loader precise = l;
        precise.int8 = false;
        w->modulation =
            rf_load_linear(&precise, "adaLN_modulation.0", MODULATIONS * d->width, time_width(d));
    }
    w->attention_norms = load_norms(&l, "attention", d);
    w->ffn_norms = load_norms(&l, "ffn", d);
    w->attention.q = rf_load_unbiased(&l, "attention.to_q", d->width, d->width);
    w->attention.k = rf_load_unbiased(&l, "attention.to_k", d->width, d->width);
    w->attention.v = rf_load_unbiased(&l, "attention.to_v", d->width, d->width);
    w->attention.out = rf_load_unbiased(&l, "attention.to_out.0", d->width, d->width);
    w->attention.q_norm = rf_load_vector(&l, "attention.norm_q.weight", d->head);
    w->attention.k_norm = rf_load_vector(&l, "attention.norm_k.weight", d->head);
    w->gate = rf_load_unbiased(&l, "feed_forward.w1", d->ffn, d->width);
    w->up = rf_load_unbiased(&l, "feed_forward.w3", d->ffn, d->width);
    w->down = rf_load_unbiased(&l, "feed_forward.w2", d->width, d->ffn);
}

const rf_dit_type rf_z_image_dit_type = {sizeof(weights), sizeof(block), load_block};

void rf_z_image_load(const rf_loader *l, rf_still_dit *dit) {
    const rf_still_dims *d = &dit->dims;
    uint32_t patch_values = RF_Z_PATCH_AREA * d->channels;
    weights *w = (weights *)dit;
    w->time_in = rf_load_linear(l, "t_embedder.mlp.0", d->time_width, RF_TIMESTEP_WAVES);
    w->time_out = rf_load_linear(l, "t_embedder.mlp.2", time_width(d), d->time_width);
    w->patch = rf_load_linear(l, "all_x_embedder.2-1", d->width, patch_values);
    w->caption_norm = load_norm(l, "cap_embedder.0.weight", d->text_width, d);
    w->caption = rf_load_linear(l, "cap_embedder.1", d->width, d->text_width);
    w->caption_pad = rf_load_vector(l, "cap_pad_token", d->width);
    w->image_pad = rf_load_vector(l, "x_pad_token", d->width);
    w->head_modulation =
        rf_load_linear(l, "all_final_layer.2-1.adaLN_modulation.1", d->width, time_width(d));
    w->head = rf_load_linear(l, "all_final_layer.2-1.linear", patch_values, d->width);
}

static rf_operand attend(rf_graph *g, const rf_normed_attention *w, const rf_still_dims *d,
                         rf_operand h, rf_tensor turns) {
    rf_qkv qkv = rf_project_qkv(g, h, w, (rf_positions){.turns = turns}, d);
    return rf_project(g, rf_attend(g, qkv, &w->q, d), &w->out);
}

static rf_operand feed_forward(rf_graph *g, const block *w, const rf_still_dims *d, rf_operand h) {
    rf_glu_input gate = {.x = rf_project(g, h, &w->gate)}, up = {.x = rf_project(g, h, &w->up)};
    h = rf_glu_for(g, (rf_glu_inputs){RF_SWIGLU, gate, up, .cols = d->ffn}, &w->down);
    return rf_project(g, h, &w->down);
}

static void modulate(rf_graph *g, norm_pair *norms, rf_tensor m, uint32_t scale, uint32_t gate) {
    uint32_t width = m.cols / MODULATIONS;
    norms->before.scale =
        rf_scaled_norm(g, norms->before.scale, rf_tensor_slice(m, scale * width, width));
    norms->after.gate = rf_tensor_slice(m, gate * width, width);
}

/* Without a time, nothing is modulated. */
static rf_tensor run_section(rf_graph *g, const rf_still_dit *dit, uint32_t section, rf_tensor x,
                             rf_tensor turns, rf_operand time) {
    const rf_still_dims *d = &dit->dims;
    rf_block_walk walk = rf_walk_blocks(g, &dit->blocks, section);
    for (block w; rf_next_block(&walk, &w);) {
        if (time.rows) {
            rf_tensor m = rf_linear(g, time, &w.modulation);
            modulate(g, &w.attention_norms, m, SCALE1, GATE1);
            modulate(g, &w.ffn_norms, m, SCALE2, GATE2);
        }
        /* x += tanh(gate1) * RMSNorm(Attn(RMSNorm(x) * (1 + scale1))) */
        rf_operand h = rf_rows_for(g, x, w.attention_norms.before, &w.attention.q);
        x = rf_add_normed(g, x, attend(g, &w.attention, d, h, turns), w.attention_norms.after);

        /* x += tanh(gate2) * RMSNorm(SwiGLU(RMSNorm(x) * (1 + scale2))) */
        h = rf_rows_for(g, x, w.ffn_norms.before, &w.gate);
        x = rf_add_normed(g, x, feed_forward(g, &w, d, h), w.ffn_norms.after);
    }
    return x;
}

static uint32_t padding_after(uint32_t tokens) {
    return (uint32_t)rf_round_up(tokens, TOKEN_MULTIPLE) - tokens;
}

/* Unlike most padding, these learnt tokens are attended to. */
static rf_tensor padded(rf_graph *g, rf_tensor x, rf_tensor token) {
    rf_strides repeated = {.axes = {{padding_after(x.rows), 0}, {x.cols, 1}}};
    return repeated.axes[0].size ? rf_stack_rows(g, x, rf_gather(g, token, repeated, x.cols)) : x;
}

rf_rope rf_z_image_rope(const rf_still_dims *dims) {
    return (rf_rope){dims->theta, {dims->head / 4, dims->head * 3 / 8, dims->head * 3 / 8}};
}

void rf_z_image_prepare(rf_graph *g, const rf_still_dit *dit, rf_still_conditions *c) {
    const weights *w = (const weights *)dit;
    const rf_still_dims *d = &dit->dims;
    rf_operand h = rf_rows(g, c->text, w->caption_norm);
    rf_tensor caption = padded(g, rf_linear(g, h, &w->caption), w->caption_pad);

    /* The first axis counts the caption from 1, and then the image. Its padding lies at 0. */
    rf_token_box boxes[TOKEN_MULTIPLE + 1] = {{{caption.rows + 1}, {1, c->height, c->width}}};
    size_t count = 1 + padding_after(c->height * c->width);
    boxes[count++] = (rf_token_box){{1}, {caption.rows}};
    c->turns = rf_rope_turns(g, rf_z_image_rope(d), boxes, count);

    rf_tensor turns = rf_tensor_rows(c->turns, c->turns.rows - caption.rows, caption.rows);
    c->text = run_section(g, dit, RF_Z_CONTEXT_REFINER, caption, turns, (rf_operand){0});
}

/* A token's values are ordered by y, then x, then channel. */
static rf_tensor to_patches(rf_graph *g, rf_tensor latent, const rf_still_conditions *c,
                            uint32_t channels) {
    uint32_t line = RF_Z_PATCH * c->width;
    rf_strides view = {.axes = {{c->height, RF_Z_PATCH * line},
                                {c->width, RF_Z_PATCH},
                                {RF_Z_PATCH, line},
                                {RF_Z_PATCH, 1},
                                {channels, latent.cols / channels}}};
    return rf_gather(g, latent, view, RF_Z_PATCH_AREA * channels);
}

/* The network's time runs from noise to image, so it is reversed here and the output negated. */
rf_tensor rf_z_image_predict(rf_graph *g, const rf_still_dit *dit, const rf_still_conditions *c,
                             rf_tensor latent, double timestep) {
    const weights *w = (const weights *)dit;
    uint32_t channels = dit->dims.channels;
    rf_tensor time =
        rf_embed_timesteps(g, &(double){1000 - timestep}, 1, &w->time_in, &w->time_out);
    rf_operand t = rf_operand_of(g, time);

    rf_tensor x = rf_linear(g, rf_operand_of(g, to_patches(g, latent, c, channels)), &w->patch);
    x = run_section(g, dit, RF_Z_NOISE_REFINER, padded(g, x, w->image_pad), c->turns, t);
    x = run_section(g, dit, RF_Z_LAYERS, rf_stack_rows(g, x, c->text), c->turns, t);

    rf_operand h = rf_rows(g, time, (rf_row_steps){.activation = RF_SILU});
    rf_row_steps norm = {RF_LAYER_NORM, head_epsilon, rf_linear(g, h, &w->head_modulation),
                         .scale_offset = 1};
    h = rf_rows(g, rf_tensor_rows(x, 0, c->height * c->width), norm);
    rf_tensor flow = rf_unpatchify(g, rf_linear(g, h, &w->head), c->width, channels);
    return rf_combine(g, (rf_sum){{{-1, flow}}});
}
