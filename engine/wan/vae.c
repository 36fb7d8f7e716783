#include "engine/wan/vae.h"

#include "base/alloc.h"
#include "engine/ops/attention.h"
#include "engine/ops/elements.h"
#include "engine/ops/product.h"
#include "engine/ops/rows.h"

#include <math.h>

/* The inputs of a convolution along time, oldest first. Those before the video's start are absent.
 */
typedef struct {
    rf_operand frames[3];
} history;

/* Norm, SiLU and a causal 3 x 3 x 3 convolution. */
typedef struct {
    rf_row_steps before;
    rf_layer layer;
    history history;
} convolution;

typedef struct {
    convolution first, second;
    rf_layer shortcut; /* only where the width changes */
} residual_block;

typedef struct {
    rf_row_steps norm;
    rf_layer qkv[3], out;
} attention_block;

typedef struct {
    residual_block blocks[RF_VAE_MAX_BLOCKS];
    rf_layer halves[2]; /* each makes one of the two frames that one becomes */
    history history;
    rf_layer zoom;
} stage;

struct rf_vae {
    rf_vae_dims dims;
    rf_row_steps denormalize;
    rf_layer mix;
    convolution in, out;
    residual_block middle[2];
    attention_block attention;
    stage stages[RF_VAE_STAGES];
    bool started;
};

static rf_row_steps load_norm(const rf_loader *l, const char *name, uint32_t width,
                              rf_activation activation) {
    /* Wan clamps the length at 1e-12 instead; only a row of zeros can tell them apart. */
    return (rf_row_steps){RF_RMS_NORM, 1e-30F, rf_load_vector(l, name, width),
                          .activation = activation};
}

static rf_layer load_cube(const rf_loader *l, const char *name, uint32_t outputs, uint32_t inputs) {
    return rf_load_layer(l, name, (rf_layer_shape){outputs, inputs, .frames = 3, .taps = 9});
}

static residual_block load_residual(const rf_loader *outer, uint32_t index, uint32_t outputs,
                                    uint32_t inputs) {
    rf_loader l = rf_loader_within(outer, "resnets.%u.", index);
    residual_block w = {0};
    w.first.before = load_norm(&l, "norm1.gamma", inputs, RF_SILU);
    w.first.layer = load_cube(&l, "conv1", outputs, inputs);
    w.second.before = load_norm(&l, "norm2.gamma", outputs, RF_SILU);
    w.second.layer = load_cube(&l, "conv2", outputs, outputs);
    if (inputs != outputs)
        w.shortcut = rf_load_linear(&l, "conv_shortcut", outputs, inputs);
    return w;
}

static void load_middle(rf_vae *vae, const rf_loader *top) {
    uint32_t width = vae->dims.widths[0];
    rf_loader l = rf_loader_within(top, "decoder.mid_block.");
    for (uint32_t i = 0; i < 2; i++)
        vae->middle[i] = load_residual(&l, i, width, width);
    attention_block *w = &vae->attention;
    w->norm = load_norm(&l, "attentions.0.norm.gamma", width, RF_IDENTITY);
    rf_load_layers(&l, "attentions.0.to_qkv",
                   (rf_layer_shape){width, width, .frames = 1, .taps = 1}, w->qkv, 3);
    w->out = rf_load_linear(&l, "attentions.0.proj", width, width);
}

static bool doubles_time(uint32_t stage_index) {
    return 2U << stage_index <= RF_VAE_TIME_STRIDE;
}

static void load_stage(rf_vae *vae, const rf_loader *top, uint32_t index) {
    const rf_vae_dims *dims = &vae->dims;
    uint32_t width = dims->widths[index], inputs = index ? dims->widths[index - 1] / 2 : width;
    rf_loader l = rf_loader_within(top, "decoder.up_blocks.%u.", index);
    stage *s = &vae->stages[index];
    for (uint32_t i = 0; i < dims->blocks_per_stage; i++)
        s->blocks[i] = load_residual(&l, i, width, i ? width : inputs);
    if (doubles_time(index))
        rf_load_layers(&l, "upsamplers.0.time_conv",
                       (rf_layer_shape){width, width, .frames = 3, .taps = 1}, s->halves, 2);
    if (index + 1 < RF_VAE_STAGES)
        s->zoom = rf_load_layer(&l, "upsamplers.0.resample.1",
                                (rf_layer_shape){width / 2, width, .frames = 1, .taps = 9});
}

static rf_tensor settled_row(rf_graph *g, const float *values, uint32_t count) {
    rf_tensor row = rf_tensor_upload(g, values, RF_DTYPE_F32, 1, count);
    rf_graph_settle(g, row.at);
    return row;
}

rf_vae *rf_vae_load(rf_graph *g, rf_source source, const rf_vae_dims *dims,
                    const rf_latent_statistics *statistics, rf_error *err) {
    rf_vae *vae = rf_calloc(1, sizeof *vae, err);
    if (!vae)
        return NULL;
    vae->dims = *dims;
    vae->denormalize.scale = settled_row(g, statistics->deviation, dims->channels);
    vae->denormalize.shift = settled_row(g, statistics->mean, dims->channels);

    rf_loader top = {.g = g, .source = source, .settle = true};
    vae->mix = rf_load_linear(&top, "post_quant_conv", dims->channels, dims->channels);
    vae->in.layer = load_cube(&top, "decoder.conv_in", dims->widths[0], dims->channels);
    load_middle(vae, &top);
    for (uint32_t i = 0; i < RF_VAE_STAGES; i++)
        load_stage(vae, &top, i);
    uint32_t last_width = dims->widths[RF_VAE_STAGES - 1];
    vae->out.before = load_norm(&top, "decoder.norm_out.gamma", last_width, RF_SILU);
    vae->out.layer = load_cube(&top, "decoder.conv_out", 3, last_width);
    return vae;
}

/* The frame that falls out of reach is still there for the convolutions recorded in this run. */
static void remember(rf_graph *g, history *h, rf_operand frame) {
    h->frames[0] = h->frames[1];
    h->frames[1] = h->frames[2];
    h->frames[2] = frame;
    rf_graph_keep(g, frame.at);
    rf_graph_drop(g, h->frames[0].at);
}

static rf_tensor convolve(rf_graph *g, convolution *c, rf_tensor x, uint32_t width,
                          rf_tensor residual) {
    remember(g, &c->history, rf_image(g, x, c->before, width, 1));
    return rf_convolve(g, c->history.frames, &c->layer, (rf_epilogue){.residual = residual});
}

static rf_tensor run_residual(rf_graph *g, residual_block *w, rf_tensor x, uint32_t width) {
    rf_tensor h = convolve(g, &w->first, x, width, (rf_tensor){0});
    if (w->shortcut.outputs)
        x = rf_linear(g, rf_operand_of(g, x), &w->shortcut);
    return convolve(g, &w->second, h, width, x);
}

/* One head, across the whole frame. */
static rf_tensor run_attention(rf_graph *g, const attention_block *w, rf_tensor x) {
    rf_operand h = rf_rows(g, x, w->norm);
    rf_operand q = rf_linear_operand(g, h, &w->qkv[0], (rf_epilogue){0});
    rf_operand k = rf_linear_operand(g, h, &w->qkv[1], (rf_epilogue){0});
    h = rf_attention(g, q, k, rf_linear(g, h, &w->qkv[2]),
                     (rf_attention_options){1, .scale = 1 / sqrtf((float)x.cols)});
    return rf_linear_then(g, h, &w->out, (rf_epilogue){.residual = x});
}

typedef struct {
    uint8_t *pixels;
    uint32_t count;
} finished_frames;

static void finish_frame(rf_graph *g, rf_vae *vae, rf_tensor x, uint32_t width,
                         finished_frames *to) {
    uint8_t *pixels = to->pixels ? to->pixels + (size_t)to->count * x.rows * 4 : NULL;
    rf_pixels_download(g, pixels, convolve(g, &vae->out, x, width, (rf_tensor){0}));
    to->count++;
}

/* Takes one frame through this stage, and each frame that comes of it through the later ones. */
static void run_stages(rf_graph *g, rf_vae *vae, uint32_t index, rf_tensor x, uint32_t width,
                       finished_frames *to) {
    stage *s = &vae->stages[index];
    for (uint32_t i = 0; i < vae->dims.blocks_per_stage; i++)
        x = run_residual(g, &s->blocks[i], x, width);
    if (index + 1 == RF_VAE_STAGES) {
        finish_frame(g, vae, x, width, to);
        return;
    }

    /* The video's first frame stays single, and never enters the history. */
    bool doubles = doubles_time(index) && vae->started;
    if (doubles)
        remember(g, &s->history, rf_operand_of(g, x));
    for (uint32_t half = 0; half < (doubles ? 2 : 1); half++) {
        if (doubles)
            x = rf_convolve(g, s->history.frames, &s->halves[half], (rf_epilogue){0});
        rf_operand zoomed = rf_image(g, x, (rf_row_steps){0}, width, 2);
        rf_tensor next = rf_convolve(g, &zoomed, &s->zoom, (rf_epilogue){0});
        run_stages(g, vae, index + 1, next, 2 * width, to);
    }
}

uint32_t rf_vae_decode(rf_graph *g, rf_vae *vae, rf_tensor latent, uint32_t width,
                       uint8_t *pixels) {
    rf_tensor x = rf_linear(g, rf_rows(g, latent, vae->denormalize), &vae->mix);
    x = convolve(g, &vae->in, x, width, (rf_tensor){0});
    x = run_residual(g, &vae->middle[0], x, width);
    x = run_attention(g, &vae->attention, x);
    x = run_residual(g, &vae->middle[1], x, width);

    finished_frames frames = {0};
    frames.pixels = pixels;
    run_stages(g, vae, 0, x, width, &frames);
    vae->started = true;
    return frames.count;
}
