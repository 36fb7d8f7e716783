#include "engine/families/klein/dit.h"

#include "engine/ops/glu.h"
#include "engine/ops/heads.h"
#include "engine/ops/streams.h"
#include "engine/still/layers.h"

enum { REFERENCE_SPACING = 10 }; /* on the first axis of RoPE */

/* The image stream holds the latent's tokens, and then those of each reference. Attention is blind
 * to order, so the text comes last here, and the latent's rows are always the first. */
enum { IMAGE, TEXT, STREAMS };

/* The parts of a modulation, each as wide as the model. A double block has two such sets. */
enum { SHIFT, SCALE, GATE, MODULATIONS };

typedef struct {
    rf_normed_attention attention;
    rf_layer ffn_in, ffn_out;
} stream;

/* Attention and the feed-forward run side by side, and share one product at each end. */
typedef struct {
    rf_layer in, out;
    rf_tensor q_norm, k_norm;
} single_block;

typedef union {
    stream streams[STREAMS];
    single_block single;
} block;

typedef struct {
    rf_still_dit base;
    rf_layer time_in, time_out, embedders[STREAMS];
    rf_layer double_modulations[STREAMS], single_modulation; /* each serves all its blocks */
    rf_layer head_scale, head_shift, head;
} weights;

static const struct {
    const char *q, *k, *v, *out, *q_norm, *k_norm, *ffn_in, *ffn_out;
} names[STREAMS] = {
    {"attn.to_q", "attn.to_k", "attn.to_v", "attn.to_out.0", "attn.norm_q.weight",
     "attn.norm_k.weight", "ff.linear_in", "ff.linear_out"},
    {"attn.add_q_proj", "attn.add_k_proj", "attn.add_v_proj", "attn.to_add_out",
     "attn.norm_added_q.weight", "attn.norm_added_k.weight", "ff_context.linear_in",
     "ff_context.linear_out"},
};

static void load_double_block(const rf_loader *l, const rf_still_dims *d, stream *streams) {
    for (size_t i = 0; i < STREAMS; i++) {
        rf_normed_attention *w = &streams[i].attention;
        w->q = rf_load_unbiased(l, names[i].q, d->width, d->width);
        w->k = rf_load_unbiased(l, names[i].k, d->width, d->width);
        w->v = rf_load_unbiased(l, names[i].v, d->width, d->width);
        w->out = rf_load_unbiased(l, names[i].out, d->width, d->width);
        w->q_norm = rf_load_vector(l, names[i].q_norm, d->head);
        w->k_norm = rf_load_vector(l, names[i].k_norm, d->head);
        streams[i].ffn_in = rf_load_unbiased(l, names[i].ffn_in, 2 * d->ffn, d->width);
        streams[i].ffn_out = rf_load_unbiased(l, names[i].ffn_out, d->width, d->ffn);
    }
}

static void load_single_block(const rf_loader *l, const rf_still_dims *d, single_block *w) {
    w->in = rf_load_unbiased(l, "attn.to_qkv_mlp_proj", 3 * d->width + 2 * d->ffn, d->width);
    w->out = rf_load_unbiased(l, "attn.to_out", d->width, d->width + d->ffn);
    w->q_norm = rf_load_vector(l, "attn.norm_q.weight", d->head);
    w->k_norm = rf_load_vector(l, "attn.norm_k.weight", d->head);
}

static void load_block(const rf_loader *top, const void *dit, uint32_t section, uint32_t index,
                       void *into) {
    const rf_still_dims *d = &((const rf_still_dit *)dit)->dims;
    bool is_single = section == RF_KLEIN_SINGLE;
    rf_loader l =
        rf_loader_within(top, "%stransformer_blocks.%u.", is_single ? "single_" : "", index);
    block *w = into;
    if (is_single)
        load_single_block(&l, d, &w->single);
    else
        load_double_block(&l, d, w->streams);
}

const rf_dit_type rf_klein_dit_type = {sizeof(weights), sizeof(block), load_block};

void rf_klein_load(const rf_loader *l, rf_still_dit *dit) {
    const rf_still_dims *d = &dit->dims;
    uint32_t width = d->width, set = MODULATIONS * width;
    weights *w = (weights *)dit;
    rf_loader time = rf_loader_within(l, "time_guidance_embed.timestep_embedder.");
    w->time_in = rf_load_unbiased(&time, "linear_1", d->time_width, RF_TIMESTEP_WAVES);
    w->time_out = rf_load_unbiased(&time, "linear_2", width, d->time_width);
    w->embedders[IMAGE] = rf_load_unbiased(l, "x_embedder", width, d->channels);
    w->embedders[TEXT] = rf_load_unbiased(l, "context_embedder", width, d->text_width);
    w->double_modulations[IMAGE] =
        rf_load_unbiased(l, "double_stream_modulation_img.linear", 2 * set, width);
    w->double_modulations[TEXT] =
        rf_load_unbiased(l, "double_stream_modulation_txt.linear", 2 * set, width);
    w->single_modulation = rf_load_unbiased(l, "single_stream_modulation.linear", set, width);
    w->head_scale = rf_load_unbiased(l, "norm_out.scale", width, width);
    w->head_shift = rf_load_unbiased(l, "norm_out.shift", width, width);
    w->head = rf_load_unbiased(l, "proj_out", d->channels, width);
}

rf_rope rf_klein_rope(const rf_still_dims *dims) {
    uint32_t each = dims->head / RF_ROPE_AXES;
    return (rf_rope){dims->theta, {each, each, each, each}};
}

/* The axes are the picture's number, y, x, and the place in the text. */
void rf_klein_prepare(rf_graph *g, const rf_still_dit *dit, rf_still_conditions *c) {
    rf_token_box boxes[RF_MAX_REFERENCES + 2] = {{.sizes = {1, c->height, c->width}}};
    size_t count = 1;
    for (const rf_reference *r = c->references; r < c->references + c->reference_count;
         r++, count++)
        boxes[count] =
            (rf_token_box){{REFERENCE_SPACING * (double)count}, {1, r->height, r->width}};
    boxes[count++] = (rf_token_box){.sizes = {1, 1, 1, c->text.rows}};
    c->turns = rf_rope_turns(g, rf_klein_rope(&dit->dims), boxes, count);
}

static rf_tensor part(rf_tensor m, uint32_t index, const rf_still_dims *d) {
    return rf_tensor_slice(m, index * d->width, d->width);
}

/* LN(x) * (1 + scale) + shift */
static rf_row_steps modulated(rf_tensor scale, rf_tensor shift, const rf_still_dims *d) {
    return (rf_row_steps){RF_LAYER_NORM, (float)d->epsilon, scale, shift, .scale_offset = 1};
}

/* A stream's tokens, with what a block needs to know of them. */
typedef struct {
    rf_tensor x, modulation;
    rf_positions positions;
} tokens;

static rf_operand enter(rf_graph *g, const tokens *t, uint32_t set, const rf_layer *layer,
                        const rf_still_dims *d) {
    rf_tensor m = part(t->modulation, set * MODULATIONS, d);
    return rf_rows_for(g, t->x, modulated(part(m, SCALE, d), part(m, SHIFT, d), d), layer);
}

/* x += gate * Layer(h) */
static void add_gated(rf_graph *g, tokens *t, uint32_t set, const rf_layer *layer, rf_operand h,
                      const rf_still_dims *d) {
    rf_tensor gate = part(t->modulation, set * MODULATIONS + GATE, d);
    t->x = rf_linear_then(g, h, layer,
                          (rf_epilogue){.gate = gate, .residual = t->x, .in_place = true});
}

/* Each stream has its own weights, and attends to both. */
static void run_double_block(rf_graph *g, const stream *w, tokens *t, const rf_still_dims *d) {
    rf_qkv own[STREAMS];
    for (size_t i = 0; i < STREAMS; i++)
        own[i] = rf_project_qkv(g, enter(g, &t[i], 0, &w[i].attention.q, d), &w[i].attention,
                                t[i].positions, d);
    rf_operand keys = rf_join_rows(g, own[IMAGE].k, own[TEXT].k);
    rf_operand values = rf_join_rows(g, own[IMAGE].v, own[TEXT].v);

    /* x += gate1 * Out Attn(q, both streams' k and v) */
    for (size_t i = 0; i < STREAMS; i++) {
        rf_operand h = rf_attend(g, (rf_qkv){own[i].q, keys, values}, &w[i].attention.q, d);
        add_gated(g, &t[i], 0, &w[i].attention.out, h, d);
    }

    /* x += gate2 * Out SwiGLU(In(modulated x)) */
    for (size_t i = 0; i < STREAMS; i++) {
        rf_operand h = rf_project(g, enter(g, &t[i], 1, &w[i].ffn_in, d), &w[i].ffn_in);
        h = rf_glu_for(g, (rf_glu_inputs){RF_SWIGLU, {h, 0}, {h, d->ffn}, .cols = d->ffn},
                       &w[i].ffn_out);
        add_gated(g, &t[i], 1, &w[i].ffn_out, h, d);
    }
}

/* x += gate * Out [Attn(q, k, v), SwiGLU(a, b)], where [q, k, v, a, b] = In(modulated x) */
static void run_single_block(rf_graph *g, const single_block *w, tokens *t,
                             const rf_still_dims *d) {
    rf_operand h = rf_project(g, enter(g, t, 0, &w->in, d), &w->in);
    rf_operand q = rf_normed_heads(g, h, 0, w->q_norm, t->positions, d);
    rf_operand k = rf_normed_heads(g, h, d->width, w->k_norm, t->positions, d);
    rf_operand v =
        rf_heads(g, h, (rf_head_steps){d->width / d->head, d->head, .first = 2 * d->width});
    rf_glu_input a = {h, 3 * d->width}, b = {h, a.first + d->ffn};
    rf_operand attended = rf_attend(g, (rf_qkv){q, k, v}, &w->in, d);
    h = rf_glu_for(g, (rf_glu_inputs){RF_SWIGLU, a, b, d->ffn, attended}, &w->out);
    add_gated(g, t, 0, &w->out, h, d);
}

rf_tensor rf_klein_predict(rf_graph *g, const rf_still_dit *dit, const rf_still_conditions *c,
                           rf_tensor latent, double timestep) {
    const weights *w = (const weights *)dit;
    const rf_still_dims *d = &dit->dims;
    rf_operand time = rf_rows(g, rf_embed_timesteps(g, &timestep, 1, &w->time_in, &w->time_out),
                              (rf_row_steps){.activation = RF_SILU});

    rf_tensor inputs[STREAMS] = {rf_channels_last(g, latent, d->channels), c->text};
    for (size_t i = 0; i < c->reference_count; i++)
        inputs[IMAGE] = rf_stack_rows(g, inputs[IMAGE], c->references[i].tokens);
    tokens t[STREAMS] = {0};
    for (size_t i = 0; i < STREAMS; i++) {
        t[i].x = rf_linear(g, rf_operand_of(g, inputs[i]), &w->embedders[i]);
        t[i].positions.turns =
            rf_tensor_rows(c->turns, i == TEXT ? inputs[IMAGE].rows : 0, inputs[i].rows);
        t[i].modulation = rf_linear(g, time, &w->double_modulations[i]);
    }

    block b;
    rf_block_walk walk = rf_walk_blocks(g, &dit->blocks, RF_KLEIN_DOUBLE);
    while (rf_next_block(&walk, &b))
        run_double_block(g, b.streams, t, d);

    tokens all = {rf_stack_rows(g, t[IMAGE].x, t[TEXT].x), .positions.turns = c->turns};
    all.modulation = rf_linear(g, time, &w->single_modulation);
    walk = rf_walk_blocks(g, &dit->blocks, RF_KLEIN_SINGLE);
    while (rf_next_block(&walk, &b))
        run_single_block(g, &b.single, &all, d);

    rf_tensor scale = rf_linear(g, time, &w->head_scale),
              shift = rf_linear(g, time, &w->head_shift);
    rf_operand h =
        rf_rows(g, rf_tensor_rows(all.x, 0, c->height * c->width), modulated(scale, shift, d));
    return rf_channels_first(g, rf_linear(g, h, &w->head));
}
