#include "engine/ops/tiling.h"

#include "base/numbers.h"
#include "engine/ops/dispatch.h"
#include "engine/ops/tensor.h"

#include <assert.h>

enum { TILE_ROWS = RF_GEMM_TILING, TILE_COLS, DOWN, ACROSS, UNROLL };
enum { ROWS, COLS, INPUTS }; /* indices into the values */

static const rf_gemm_kernel *kernel_for(const rf_kernel_set *set, bool int8, bool has_taps) {
    return has_taps ? &set->convolution : int8 ? &set->int8_linear : &set->linear;
}

/* What a tiling counts: m rows and n columns of the result. */
static rf_fragment_shape fragment_of(const rf_target *target) {
    if (target->set->layout_probe) /* its rows are those of the right operand */
        return (rf_fragment_shape){target->fragment.n, 16, target->fragment.k};
    return target->set->uses_matrices ? target->fragment : target->set->fragment;
}

static uint32_t tile_cols(const rf_tiling *t, const rf_target *target) {
    return t->teams_across * t->across * fragment_of(target).n;
}

/* Whether a lane has room for the sums and for one slice of both operands. */
static bool fits_registers(const rf_tiling *t, const rf_target *target, bool int8) {
    if (!target->set->layout_probe || (t->down == 2 && t->across == 2)) /* the smallest */
        return true;
    const rf_product_layout *l = &target->layouts[int8 ? RF_INT8_PRODUCT : RF_GEMM_PRODUCT];
    uint32_t sums = t->down * l->sums.rows * t->across / 2 * l->sums.cols;
    uint32_t words =
        t->down * l->x.rows * l->x.words + t->across * 16 / l->shape.m * l->w.rows * l->w.words;
    return sums + words <= target->registers * 7 / 8;
}

/* A software driver takes long to compile large kernels, and gains nothing by them. */
static rf_tiling cut_down(rf_tiling t, const rf_target *target, bool int8) {
    while (t.down > 2 && (target->software || !fits_registers(&t, target, int8)))
        t.down /= 2;
    return t;
}

/* The tilings that fit and waste no columns; if there are none, the list's first alone. False past
 * them. */
static bool nth_suitable(const rf_tiling *list, const rf_target *target, bool int8, uint32_t cols,
                         uint32_t n, rf_tiling *tiling) {
    uint32_t alignment =
        RF_MAX(cols > 16 ? RF_PANEL : fragment_of(target).n, target->set->column_alignment);
    uint32_t suitable = 0;
    assert(list->down);
    for (const rf_tiling *t = list; t->down; t++) {
        *tiling = cut_down(*t, target, int8);
        if (rf_round_up(cols, alignment) % tile_cols(t, target) == 0 &&
            fits_registers(tiling, target, int8) && suitable++ == n)
            return true;
    }
    *tiling = cut_down(*list, target, int8);
    return n == 0;
}

static uint32_t slices_per_frame(const rf_dispatch *d) {
    static const uint32_t taps[] = {
        [RF_POINT] = 1, [RF_SQUARE] = 9, [RF_HALVING] = 9, [RF_DOUBLING] = 4};
    return (uint32_t)rf_ceil_div(d->values[INPUTS], RF_PANEL) *
           taps[d->kernel.constants[RF_GEMM_STENCIL]];
}

static bool retile(rf_dispatch *d, const rf_target *target, uint32_t n) {
    const rf_kernel_set *set = target->set;
    uint32_t *constants = d->kernel.constants;
    bool int8 = d->kernel.shader == set->int8_linear.shader;
    const rf_gemm_kernel *kernel = kernel_for(set, int8, constants[RF_GEMM_STENCIL] != RF_POINT);
    rf_tiling t;
    if (!nth_suitable(kernel->tilings, target, int8, d->values[COLS], n, &t))
        return false;
    constants[DOWN] = t.down;
    constants[ACROSS] = t.across;
    constants[TILE_ROWS] = t.teams_down * t.down * fragment_of(target).m;
    constants[TILE_COLS] = tile_cols(&t, target);
    d->kernel.threads =
        t.teams_down * t.teams_across * (set->uses_matrices ? target->subgroup_size : 1);
    if (!set->uses_matrices)
        constants[UNROLL] = target->software ? 1 : t.unroll;
    else if (set->layout_probe) /* in other kernels, this constant is the subgroup's size */
        constants[UNROLL] = slices_per_frame(d) % t.unroll ? 1 : t.unroll;

    /* An operand's padding has to be written too. */
    uint64_t cols =
        rf_round_up(d->values[COLS], constants[RF_GEMM_OUTPUT] == RF_TO_TENSOR ? 4 : RF_PANEL);
    d->groups = rf_ceil_div(d->values[ROWS], constants[TILE_ROWS]) *
                rf_ceil_div(cols, constants[TILE_COLS]);
    return true;
}

/* The first that wastes the fewest columns. */
static const rf_fixed_tiling *least_wasteful(const rf_fixed_tiling *list, uint32_t cols) {
    const rf_fixed_tiling *best = list;
    for (const rf_fixed_tiling *t = list; t->shader; t++)
        if (rf_round_up(cols, t->cols) < rf_round_up(cols, best->cols))
            best = t;
    return best;
}

uint32_t rf_weight_fragments(const rf_target *target, uint32_t outputs, uint32_t taps) {
    const rf_fixed_tiling *list = kernel_for(target->set, false, taps > 1)->fixed_tilings;
    return list ? least_wasteful(list, outputs)->weight_fragments
                : target->set->layout_probe != NULL;
}

static uint64_t count_tiles(const rf_dispatch *d, const rf_fixed_tiling *t) {
    return rf_ceil_div(d->values[ROWS], t->rows) * rf_ceil_div(d->values[COLS], t->cols);
}

/* In rows. A taller tile loads less for each, which the constant stands for. */
static uint64_t estimate_time(const rf_dispatch *d, const rf_fixed_tiling *t,
                              const rf_target *target) {
    return rf_ceil_div(count_tiles(d, t), target->multiprocessors) * (t->rows + 32);
}

/* The weights' order sets a tile's width, and its height is worked out: nothing is tuned. */
static void choose_fixed_tiling(rf_dispatch *d, const rf_fixed_tiling *list,
                                const rf_target *target) {
    const rf_fixed_tiling *t = least_wasteful(list, d->values[COLS]);
    if (t[1].cols == t->cols && estimate_time(d, t + 1, target) < estimate_time(d, t, target))
        t++;
    d->kernel.shader = t->shader;
    d->groups = count_tiles(d, t);
}

void rf_tile_gemm(rf_dispatch *d, const rf_target *target, bool int8) {
    const rf_kernel_set *set = target->set;
    const rf_gemm_kernel *kernel =
        kernel_for(set, int8, d->kernel.constants[RF_GEMM_STENCIL] != RF_POINT);
    if (kernel->fixed_tilings) {
        choose_fixed_tiling(d, kernel->fixed_tilings, target);
        return;
    }
    d->kernel.shader = kernel->shader;
    if (set->uses_matrices && !set->layout_probe) {
        rf_target fragments = *target;
        if (int8)
            fragments.fragment.k = target->int8_depth;
        rf_specialize_fragments(&d->kernel, &fragments);
    }
    d->retile = retile;
    d->shape = (uint64_t)d->values[COLS] << 32 | d->values[INPUTS];
    if (!retile(d, target, target->untuned_tiling))
        retile(d, target, 0);
}
