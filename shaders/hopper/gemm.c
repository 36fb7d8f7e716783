/* gemm, on Hopper's warpgroup products. Contract: shaders/gemm.glsl.
 * Data:     the weights are the left operand, loaded in the order of its registers. x is the right
 *           one, and passes through the ring. Taps that lie side by side share one slot.
 * Tiling:   TILE_ROWS rows by 64 * FRAGMENTS columns of the result per warpgroup.
 * In place: the result may be the residual itself.
 * Teams:    the warpgroups share a tile, or with 2 TEAMS take tiles in turn. Then one writes its
 *           result while the other multiplies, and the stencil is SQUARE or DOUBLING.
 * Features: kernels with FEATURES take one fragment, and write what features.h does.
 * Requires: bf16, or with FEATURES f16, or with EIGHT_BIT int8; without STENCILS, one tap; absent
 *           frames come first. */
#include "shaders/hopper/product.h"

/* A stencil's slot has room to start at a multiple of 8 rows, and for three taps. */
enum { SLOT_BYTES = (TILE_ROWS + 16 * STENCILS) * 64, FETCHERS = 2, READERS = TEAM_WARPS };
/* As many as the others can spare. */
enum { FETCHING_REGISTERS = FRAGMENTS == 2 ? 24 : GROUPS == 3 ? 32 : 40 };

#include "shaders/hopper/epilogue.h"
#include "shaders/hopper/features.h"
#include "shaders/hopper/ring.h"
#include "shaders/hopper/wgmma.h"

#if EIGHT_BIT
#define TYPES INT8
#define USE "+r"
#elif FEATURES
#define TYPES F16
#define USE "+f"
#else
#define TYPES BF16
#define USE "+f"
#endif

enum {
    BAND = 6,                             /* tiles */
    PREFETCHED_PANELS = STENCILS ? 2 : 8, /* of x */
    PREFETCHED_SLICES = 8,                /* of weights */
    AHEAD = FEATURES                      ? 6
            : FRAGMENTS * TILE_ROWS > 256 ? 3
            : FRAGMENTS *TILE_ROWS > 128  ? 4
                                          : 6, /* slices of weights in registers */
    LOADS = 2 * FRAGMENTS,                    /* of 16 bytes, per slice and lane */
};

/* The first row and column. Tiles go down bands of columns, so that those which run together share
 * their operands in the cache. */
INLINE uvec2 tile_origin(const product *p, uint32_t tile) {
    uint32_t per_band = BAND * ceil_div(p->rows, TILE_ROWS);
    uint32_t left = tile / per_band * BAND, within = tile % per_band;
    uint32_t width = least(BAND, ceil_div(p->cols, TILE_COLS) - left);
    return (uvec2){within / width * TILE_ROWS, (left + within % width) * TILE_COLS};
}

INLINE uint32_t taps_of(const product *p) {
    return stencil_of(p) == POINT ? 1 : stencil_of(p) == DOUBLING ? 4 : 9;
}

INLINE uint32_t taps_per_slot(const product *p) {
    return stencil_of(p) == SQUARE ? 3 : stencil_of(p) == DOUBLING ? 2 : 1;
}

/* In rows of x. */
INLINE uint32_t tap_shift(const product *p, uint32_t tap) {
    if (stencil_of(p) == POINT)
        return 0;
    if (stencil_of(p) == DOUBLING)
        return (tap / 2 + p->corner / 2) * p->line + tap % 2 + p->corner % 2;
    uint32_t y = tap / 3, x = tap % 3;
    if (stencil_of(p) == HALVING)
        return (y % 2 * 2 + x % 2) * (p->rows + p->line) + y / 2 * p->line + x / 2;
    return y * p->line + x;
}

/* An index that varies would move the arguments out of their registers. */
INLINE uint64_t frame_of(const product *p, uint32_t i) {
    return i == 0 ? p->frames[0] : i == 1 ? p->frames[1] : p->frames[2];
}

INLINE uint32_t first_frame(const product *p) {
    return p->frames[0] ? 0 : p->frames[1] ? 1 : 2;
}

INLINE void prefetch(uint64_t address, uint32_t bytes) {
    __asm__ volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}

/* Copies start at a multiple of 8 rows, so that the swizzle holds. */
INLINE void fetch_frame(const product *p, ring_position *ring, uint64_t frame, uint32_t row) {
    uint32_t bytes = (stencil_of(p) == POINT ? TILE_ROWS : TILE_ROWS + 9) * ROW_BYTES;
    uint64_t panel = row_address(frame, p->x_stride, 0, row), panel_bytes = p->x_stride * ROW_BYTES;
    ROLLED for (uint32_t left = panels_of(p); left > 0; left--, panel += panel_bytes) {
        ROLLED for (uint32_t tap = 0; tap < taps_of(p); tap += taps_per_slot(p)) {
            uint64_t from = panel + tap_shift(p, tap) / 8 * 8 * ROW_BYTES;
            if (left > PREFETCHED_PANELS && !FEATURES) /* the ring cannot hide device memory */
                prefetch(from + PREFETCHED_PANELS * panel_bytes, bytes);
            ring_copy(ring_reserve(ring, bytes), 0, from, bytes);
        }
    }
}

INLINE void fetch_x(const product *p) {
    ring_position ring = {0};
    ROLLED for (uint32_t tile = p->first_tile + BLOCK; tile < p->end_tile; tile += BLOCKS) {
        uint32_t row = tile_origin(p, tile).x;
        ROLLED for (uint32_t i = first_frame(p); i < p->frame_count; i++)
            fetch_frame(p, &ring, frame_of(p, i), row);
    }
}

/* The top tiles bring the weights into the cache for all below. The ring only sets the pace. */
INLINE void prefetch_weights(const product *p) {
    ring_position ring = {0};
    uint32_t per_frame = panels_of(p) * taps_of(p), end = p->frame_count * per_frame;
    ROLLED for (uint32_t tile = p->first_tile + BLOCK; tile < p->end_tile; tile += BLOCKS) {
        uvec2 origin = tile_origin(p, tile);
        uint32_t slice = first_frame(p) * per_frame, next = origin.x ? end : slice;
        ROLLED for (; slice < end; slice += taps_per_slot(p)) {
            ring_reserve(&ring, 0);
            ROLLED for (; next < least(slice + PREFETCHED_SLICES, end); next++) prefetch(
                row_address(p->weights, p->weights_stride, next, origin.y), TILE_COLS * ROW_BYTES);
        }
    }
}

/* A finishing network's layers are small. So the blocks bring all the weights into the cache at
 * once, and then each its next tile of x, while others bring the lines above and below. */
INLINE void prefetch_layer(const product *p) {
    enum { PART_ROWS = 32 };
    uint32_t slices = panels_of(p) * taps_of(p);
    ROLLED for (uint32_t part = BLOCK; part < slices * p->weights_stride / PART_ROWS;
                part += BLOCKS)
        prefetch(row_address(p->weights, 0, 0, part * PART_ROWS), PART_ROWS * ROW_BYTES);
    ring_position ring = {0};
    ROLLED for (uint32_t tile = p->first_tile + BLOCK; tile < p->end_tile; tile += BLOCKS) {
        ROLLED for (uint32_t slice = 0; slice < slices; slice += taps_per_slot(p)) {
            ring_reserve(&ring, 0);
            if (slice || tile + BLOCKS >= p->end_tile)
                continue;
            uint32_t row = tile_origin(p, tile + BLOCKS).x + (STENCILS ? p->line : 0);
            ROLLED for (uint32_t panel = 0; panel < panels_of(p); panel++)
                prefetch(row_address(p->frames[0], p->x_stride, panel, row), TILE_ROWS * ROW_BYTES);
        }
    }
}

/* The weights on their way to the matrix cores: slice s lies in held[s % AHEAD]. */
typedef struct {
    uvec4 held[AHEAD][LOADS];
    uint64_t next;
} weight_queue;

INLINE void load_weights(const product *p, weight_queue *w, uint32_t into, bool is_last) {
    UNROLLED(i, LOADS)
        w->held[into][i] = GLOBAL(uvec4, w->next + 512UL * i);
    w->next += is_last ? 0 : p->weights_stride * ROW_BYTES;
}

INLINE uint32_t slices_of(const product *p) {
    return (p->frame_count - first_frame(p)) * panels_of(p) * taps_of(p);
}

INLINE void start_weights(const product *p, weight_queue *w, uint32_t col) {
    uint32_t skipped = first_frame(p) * panels_of(p) * taps_of(p);
    w->next = row_address(p->weights, p->weights_stride, skipped, col) + 16UL * LANE;
    UNROLLED(i, AHEAD - 1)
        load_weights(p, w, i, i + 1 >= slices_of(p));
}

/* Five bits for each tap: its first row within its slot, plus 16 if it is the slot's first. */
INLINE uint64_t tap_table(const product *p) {
    uint64_t table = 0;
    ROLLED for (uint32_t tap = taps_of(p); tap-- > 0;) {
        uint32_t within = tap % taps_per_slot(p);
        table = table << 5 | (tap_shift(p, tap - within) % 8 + within + (within ? 0 : 16));
    }
    return table;
}

/* Warpgroups 1 and 2 each wait at the barrier of their number until the other lets them multiply.
 */
INLINE void await_turn(void) {
    __asm__ volatile("bar.sync %0, %1;" ::"r"(THREAD / 128), "n"(128 * GROUPS) : "memory");
}

INLINE void give_turn(void) {
    __asm__ volatile("bar.arrive %0, %1;" ::"r"(3 - THREAD / 128), "n"(128 * GROUPS) : "memory");
}

/* Unless 0, `together` is taps_per_slot as a constant: a warpgroup that multiplies alone has no
 * time to decide anything for each tap. Returns the last slot, whose products are still running. */
INLINE uint32_t start_products(const product *p, ring_position *ring, weight_queue *w,
                               uint64_t table, tile_sums sums, uint32_t together) {
    uint32_t slices = slices_of(p), slot = 0, x = 0;
    uint64_t taps = table;
    __builtin_assume(slices > 0);
    ROLLED for (uint32_t first = 0; first < slices; first += AHEAD) {
        UNROLLED(turn, AHEAD) {
            uint32_t slice = first + turn, earlier = slot, bits = together ? 5 * together : 5;
            bool continues = together && turn % together;
            if (!continues && slice >= slices)
                break;
            bool opens_slot = together ? !continues : !STENCILS || taps & 16;
            if (opens_slot)
                slot = ring_acquire(ring);
            if (continues) {
                x += ROW_BYTES;
            } else {
                x = slot_address(slot) + (STENCILS ? taps % 16 * ROW_BYTES : 0);
                taps = taps >> bits ? taps >> bits : table;
            }
            begin_batch();
            UNROLLED(step, 2)
                UNROLLED(f, FRAGMENTS) {
                    MULTIPLY(TILE_ROWS, TYPES, USE, sums[f], w->held[turn][2 * f + step],
                             right_operand(x, 0) + 2UL * step, true);
                }
            end_batch();
            await_earlier_batches();
            if (opens_slot && slice)
                ring_release(earlier);
            load_weights(p, w, (turn + AHEAD - 1) % AHEAD, slice + AHEAD >= slices);
        }
    }
    return slot;
}

INLINE void multiply_tile(const product *p, ring_position *ring, weight_queue *w, uint64_t table,
                          tile_sums sums, uint32_t tile, uint32_t together) {
    if (TEAMS > 1 && tile >= p->first_tile + BLOCKS) {
        ring_skip(ring, slices_of(p) / taps_per_slot(p));
        await_turn();
    }
    uint32_t slot = start_products(p, ring, w, table, sums, together);
    if (TEAMS > 1 && tile + BLOCKS < p->end_tile)
        give_turn();
    UNROLLED(f, FRAGMENTS)
        AWAIT(0, TILE_ROWS, USE, sums[f]);
    ring_release(slot);
}

/* Writes the result, and asks for the next tile's weights once there are registers for them. */
INLINE void finish_tile(const product *p, epilogue e, tile_sums sums, weight_queue *w,
                        uint32_t next_col) {
    if (FEATURES) {
        write_features(p, &e, sums);
        start_weights(p, w, next_col);
        return;
    }
    result_kind kind = kind_of(p, &e);
    if (kind == PLAIN_OPERAND) {
        write_half_operand(p, &e, sums, 0, false);
        start_weights(p, w, next_col);
        write_half_operand(p, &e, sums, 1, false);
    } else if (kind == GELU_OPERAND && !STENCILS) {
        write_half_operand(p, &e, sums, 0, true);
        start_weights(p, w, next_col);
        write_half_operand(p, &e, sums, 1, true);
    } else {
        if (kind == IN_PLACE)
            add_in_place(p, &e, sums);
        else if (kind == GATED_TENSOR)
            write_gated_tensor(p, &e, sums);
        else
            write_any_result(p, &e, sums);
        start_weights(p, w, next_col);
    }
}

/* The warp's first row of the weights. */
INLINE uint32_t weight_row(const product *p, uvec2 origin, uint32_t warp) {
    uint32_t row = origin.y + warp * WARP_COLS;
    if (FEATURES && p->frames[2])
        row += (uint32_t)GLOBAL(float, p->frames[2] + 4UL * (origin.x / EXPERT_ROWS)) * p->cols;
    return row;
}

INLINE void multiply(const product *p, uint32_t team, uint32_t warp) {
    uint64_t table = tap_table(p);
    epilogue e = {.per_line = line_reciprocal(p), .scale = FEATURES ? scale_of_sums(p) : 1};
    ring_position ring = {0};
    weight_queue w;
    uint32_t first = p->first_tile + BLOCK + team * BLOCKS, step = TEAMS * BLOCKS;
    uvec2 origin = tile_origin(p, TEAMS > 1 ? least(first, p->end_tile - 1) : first);
    start_weights(p, &w, weight_row(p, origin, warp));
    ROLLED for (uint32_t tile = first; tile < p->end_tile; tile += step) {
        start_epilogue(p, &e, origin.x, origin.y + warp * WARP_COLS);
        if (FEATURES)
            start_features(p, &e);
        origin = tile_origin(p, least(tile + step, p->end_tile - 1));
        tile_sums sums = {0};
        if (TEAMS == 1)
            multiply_tile(p, &ring, &w, table, sums, tile, 0);
        else if (stencil_of(p) == SQUARE)
            multiply_tile(p, &ring, &w, table, sums, tile, 3);
        else
            multiply_tile(p, &ring, &w, table, sums, tile, 2);

        finish_tile(p, e, sums, &w, weight_row(p, origin, warp));
    }
}

KERNEL run(product p) {
    int warp = ring_start();
    if (warp >= 0) {
        take_registers();
        uint32_t team = TEAMS > 1 ? (uint32_t)warp / TEAM_WARPS : 0;
        multiply(&p, team, (uint32_t)warp - team * TEAM_WARPS);
    } else {
        give_up_registers();
        if (THREAD == 0)
            fetch_x(&p);
        else if (THREAD == 32 && FEATURES)
            prefetch_layer(&p);
        else if (THREAD == 32)
            prefetch_weights(&p);
    }
}
