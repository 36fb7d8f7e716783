#include "engine/families/moss/dit.h"

#include "base/numbers.h"
#include "engine/ops/glu.h"
#include "engine/ops/streams.h"
#include "engine/still/layers.h"

enum { SHIFT, SCALE, GATE, PARTS }; /* of a modulation; the head's has no gate */
enum { SKIPPED_LAYER = 22 };        /* guidance leads away from a pass that lacks it */

typedef struct {
    rf_tensor attention_norm, ffn_norm;
    rf_normed_attention attention;
    rf_layer up, gate, down; /* in the layers there is no gate, and `up` projects both */
} block;

typedef struct {
    rf_still_dit base;
    rf_layer image, text, time_in, time_out, modulation, head_modulation, head;
    rf_tensor head_norm;
} weights;

const char *const rf_moss_sections[] = {"text_embedder.blocks", "layers"};

static void load_text_projections(const rf_loader *l, const rf_still_dims *d, block *w) {
    w->attention.q = rf_load_linear(l, "q", d->width, d->width);
    w->attention.k = rf_load_linear(l, "k", d->width, d->width);
    w->attention.v = rf_load_linear(l, "v", d->width, d->width);
    w->attention.out = rf_load_linear(l, "proj", d->width, d->width);
    w->up = rf_load_linear(l, "ffn_up", d->ffn, d->width);
    w->gate = rf_load_linear(l, "ffn_gate", d->ffn, d->width);
    w->down = rf_load_linear(l, "ffn_down", d->width, d->ffn);
}

static void load_layer_projections(const rf_loader *l, const rf_still_dims *d, block *w) {
    w->attention.q = rf_load_unbiased(l, "proj.q", d->width, d->width);
    w->attention.k = rf_load_unbiased(l, "proj.k", d->width, d->width);
    w->attention.v = rf_load_unbiased(l, "proj.v", d->width, d->width);
    w->attention.out = rf_load_unbiased(l, "proj.o", d->width, d->width);
    w->up = rf_load_unbiased(l, "proj.ffn_up_gate", 2 * d->ffn, d->width);
    w->down = rf_load_unbiased(l, "proj.ffn_down", d->width, d->ffn);
}

static void load_block(const rf_loader *top, const void *dit, uint32_t section, uint32_t index,
                       void *into) {
    const rf_still_dims *d = &((const rf_still_dit *)dit)->dims;
    rf_loader l = rf_loader_within(top, "%s.%u.", rf_moss_sections[section], index);
    block *w = into;
    w->attention_norm = rf_load_vector(&l, "norm1.weight", d->width);
    w->ffn_norm = rf_load_vector(&l, "norm2.weight", d->width);
    w->attention.q_norm = rf_load_vector(&l, "q_norm.weight", d->head);
    w->attention.k_norm = rf_load_vector(&l, "k_norm.weight", d->head);
    if (section == RF_MOSS_TEXT_BLOCKS)
        load_text_projections(&l, d, w);
    else
        load_layer_projections(&l, d, w);
}

const rf_dit_type rf_moss_dit_type = {sizeof(weights), sizeof(block), load_block};

void rf_moss_load(const rf_loader *l, rf_still_dit *dit) {
    const rf_still_dims *d = &dit->dims;
    weights *w = (weights *)dit;
    w->modulation = rf_load_linear(l, "shared_block_modulation", 2 * PARTS * d->width, d->width);
    w->head_modulation = rf_load_linear(l, "video_head_modulation", 2 * d->width, d->width);
    w->image = rf_load_linear(l, "video_embedder", d->width, d->channels);
    w->text = rf_load_linear(l, "text_embedder.proj", d->width, d->text_width);
    w->time_in = rf_load_linear(l, "time_embedding.0", d->time_width, RF_TIMESTEP_WAVES);
    w->time_out = rf_load_linear(l, "time_embedding.2", d->width, d->time_width);
    w->head_norm = rf_load_vector(l, "final_norm_video.weight", d->width);
    w->head = rf_load_unbiased(l, "final_linear_video", d->channels, d->width);
}

/* Zeroed, it changes nothing. */
typedef struct {
    rf_tensor shift, scale, gate;
} modulation;

/* What every block of a section reads. */
typedef struct {
    const rf_still_dims *dims;
    rf_tensor turns;
    modulation attention, ffn;
} conditions;

static modulation modulation_at(rf_tensor m, uint32_t index, uint32_t width) {
    uint32_t first = index * PARTS * width;
    return (modulation){rf_tensor_slice(m, first + SHIFT * width, width),
                        rf_tensor_slice(m, first + SCALE * width, width),
                        rf_tensor_slice(m, first + GATE * width, width)};
}

/* RMSNorm(x) * (1 + scale) + shift */
static rf_row_steps modulated(rf_graph *g, rf_tensor norm, modulation m, const rf_still_dims *d) {
    if (m.scale.rows)
        norm = rf_scaled_norm(g, norm, m.scale);
    return (rf_row_steps){RF_RMS_NORM, (float)d->epsilon, norm, .shift = m.shift};
}

static rf_epilogue gated_onto(rf_tensor x, modulation m) {
    return (rf_epilogue){.gate = m.gate, .residual = x, .in_place = true};
}

static rf_operand situ(rf_graph *g, const block *w, rf_operand h, uint32_t ffn) {
    rf_glu_input up = {.x = rf_project(g, h, &w->up)}, gate = {up.x, ffn};
    if (w->gate.outputs)
        gate = (rf_glu_input){.x = rf_project(g, h, &w->gate)};
    return rf_glu_for(g, (rf_glu_inputs){RF_SITU_GLU, gate, up, .cols = ffn}, &w->down);
}

static rf_tensor run_block(rf_graph *g, const block *w, rf_tensor x, const conditions *c) {
    const rf_normed_attention *a = &w->attention;

    /* x += gate1 * Out Attn(RMSNorm(x) * (1 + scale1) + shift1) */
    rf_operand h = rf_rows_for(g, x, modulated(g, w->attention_norm, c->attention, c->dims), &a->q);
    rf_qkv qkv = rf_project_qkv(g, h, a, (rf_positions){c->turns, .half_split = true}, c->dims);
    x = rf_linear_then(g, rf_attend(g, qkv, &a->q, c->dims), &a->out, gated_onto(x, c->attention));

    /* x += gate2 * Down SiTU(RMSNorm(x) * (1 + scale2) + shift2) */
    h = rf_rows_for(g, x, modulated(g, w->ffn_norm, c->ffn, c->dims), &w->up);
    return rf_linear_then(g, situ(g, w, h, c->dims->ffn), &w->down, gated_onto(x, c->ffn));
}

void rf_moss_prepare(rf_graph *g, const rf_still_dit *dit, rf_still_conditions *c) {
    const rf_still_dims *d = &dit->dims;
    /* The second axis counts the text, and then the image, which is centred on the last two. */
    uint32_t words = c->text.rows, axis = d->head / RF_ROPE_AXES;
    rf_token_box boxes[] = {
        {{0, words, (1.0 - c->height) / 2, (1.0 - c->width) / 2}, {1, 1, c->height, c->width}},
        {.sizes = {1, words}}};
    c->turns =
        rf_rope_turns(g, (rf_rope){d->theta, {axis, axis, axis, axis}}, boxes, RF_COUNT(boxes));

    conditions unmodulated = {d, .turns = rf_tensor_rows(c->turns, c->height * c->width, words)};
    c->text = rf_linear(g, rf_operand_of(g, c->text), &((const weights *)dit)->text);
    rf_block_walk walk = rf_walk_blocks(g, &dit->blocks, RF_MOSS_TEXT_BLOCKS);
    for (block w; rf_next_block(&walk, &w);)
        c->text = run_block(g, &w, c->text, &unmodulated);
}

rf_tensor rf_moss_predict(rf_graph *g, const rf_still_dit *dit, const rf_still_conditions *c,
                          rf_tensor latent, double timestep) {
    const weights *w = (const weights *)dit;
    const rf_still_dims *d = &dit->dims;
    uint32_t tokens = c->height * c->width;

    /* One modulation serves all layers. */
    rf_operand time =
        rf_operand_of(g, rf_embed_timesteps(g, &timestep, 1, &w->time_in, &w->time_out));
    rf_tensor m = rf_linear(g, time, &w->modulation);
    conditions shared = {d, c->turns, modulation_at(m, 0, d->width), modulation_at(m, 1, d->width)};

    rf_operand h = rf_operand_of(g, rf_channels_last(g, latent, d->channels));
    rf_tensor x = rf_stack_rows(g, rf_linear(g, h, &w->image), c->text);
    rf_block_walk walk = rf_walk_blocks(g, &dit->blocks, RF_MOSS_LAYERS);
    for (block layer; rf_next_block(&walk, &layer);)
        if (!c->is_negative || walk.index != SKIPPED_LAYER)
            x = run_block(g, &layer, x, &shared);

    modulation head = modulation_at(rf_linear(g, time, &w->head_modulation), 0, d->width);
    h = rf_rows(g, rf_tensor_rows(x, 0, tokens), modulated(g, w->head_norm, head, d));
    return rf_channels_first(g, rf_linear(g, h, &w->head));
}
