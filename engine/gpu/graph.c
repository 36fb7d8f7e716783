#include "engine/gpu/graph.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "engine/gpu/nodes.h"
#include "engine/gpu/weight_cache.h"
#include "engine/gpu/weight_stream.h"

#include <assert.h>

enum { GUARD_BYTES = 4096 };
/* Untouched pages cost nothing, and growing the arrays would take a quarter of a plan's time. */
enum { RESERVED_ITEMS = 1 << 16 };

/* Kernels count a tensor's elements in 32 bits, and drivers allow no more in one allocation. */
static const uint64_t max_buffer_bytes = 4 * RF_GIB - RF_MIB;

static rf_graph *create(rf_device *device, rf_target target, rf_error *err) {
    rf_graph *g = rf_calloc(1, sizeof *g, err);
    if (!g)
        return NULL;
    *g = (rf_graph){.device = device,
                    .target = target,
                    .limit_bytes = UINT64_MAX,
                    .slot_count = 1,
                    .scratch.device = device,
                    .persistent.device = device,
                    .stream.pool.device = device};
    g->slot_capacity = g->node_capacity = RESERVED_ITEMS;
    g->slots = malloc(RESERVED_ITEMS * sizeof *g->slots);
    g->nodes = malloc(RESERVED_ITEMS * sizeof *g->nodes);
    if (g->slots && g->nodes) {
        g->slots[0] = (rf_buffer_slot){0};
        return g;
    }
    rf_graph_destroy(g);
    rf_fail(err, RF_TRANSIENT, "out of host memory for a graph");
    return NULL;
}

rf_graph *rf_graph_create(rf_device *device, rf_error *err) {
    return create(device, device->target, err);
}

rf_graph *rf_graph_create_dry(rf_tier tier, rf_error *err) {
    return create(NULL, rf_target_for(rf_kernel_set_of_tier(tier)), err);
}

rf_graph *rf_graph_create_dry_for(const rf_target *target, rf_error *err) {
    return create(NULL, *target, err);
}

static void free_uncached_memory(rf_graph *g) {
    rf_graph_forget_nodes(g);
    rf_pool_free(&g->scratch);
    rf_pool_free(&g->persistent);
    rf_weight_stream_free(&g->stream);
}

void rf_graph_reset(rf_graph *g) {
    free_uncached_memory(g);
    g->first_vacant = 0;
    /* A cached network names its buffers by id, so those keep their slots. */
    for (uint32_t id = (uint32_t)g->slot_count; id-- > 1;) {
        g->slots[id].last_use = 0;
        if (!g->slots[id].cache_pool) {
            g->slots[id].state = RF_BUFFER_SLOT_VACANT; /* its memory is gone already */
            rf_graph_vacate(g, id);
        }
    }
    rf_weight_cache_end_stage(g);
    g->open_cache_pool = NULL;
    g->limit_bytes = UINT64_MAX;
    g->profile = NULL;
    g->error = (rf_error){0};
    g->totals = (rf_graph_totals){0};
}

void rf_graph_destroy(rf_graph *g) {
    if (!g)
        return;
    free_uncached_memory(g);
    rf_weight_cache_free(g);
    free(g->host_blocks);
    free(g->slots);
    free(g->persistent_sizes);
    free(g->actions);
    free(g->nodes);
    free(g);
}

const rf_target *rf_graph_target(const rf_graph *g) {
    return &g->target;
}

const rf_kernel_set *rf_graph_swap_set(rf_graph *g, const rf_kernel_set *set) {
    const rf_kernel_set *before = g->target.set;
    g->target.set = set;
    return before;
}

bool rf_graph_is_dry(const rf_graph *g) {
    return !g->device;
}

rf_graph_totals rf_graph_measure(const rf_graph *g) {
    return g->totals;
}

uint64_t rf_graph_budget(const rf_graph *g) {
    if (!g->device)
        return g->limit_bytes;
    uint64_t held_by_others =
        g->device->held_bytes - rf_graph_held_bytes(g) - rf_weight_cache_bytes(g, false);
    return RF_MIN(g->limit_bytes, g->device->physical.info.budget_bytes - held_by_others);
}

void rf_graph_limit(rf_graph *g, uint64_t bytes) {
    g->limit_bytes = bytes;
}

uint64_t rf_graph_host_budget(const rf_graph *g) {
    return g->device ? rf_memory_host_budget(g->device) : UINT64_MAX;
}

void rf_graph_profile(rf_graph *g, rf_profile *profile) {
    g->profile = profile;
}

void rf_graph_guard(rf_graph *g) {
    g->guarded = true;
}

void rf_graph_fail(rf_graph *g, const rf_error *err) {
    if (!g->error.kind)
        g->error = *err;
}

void rf_graph_trim(rf_graph *g) {
    rf_pool_trim(&g->scratch);
}

void rf_graph_evict(rf_graph *g) {
    for (uint32_t id = 1; id < g->slot_count; id++)
        if (g->slots[id].persistent && !g->slots[id].keeps && !g->slots[id].cache_pool)
            rf_graph_vacate(g, id);
    rf_weight_stream_free(&g->stream);
    rf_pool_trim(&g->persistent);
    rf_graph_trim(g);
}

rf_gpu_buffer rf_graph_buffer(rf_graph *g, uint64_t bytes) {
    if (!g->error.kind && bytes > max_buffer_bytes)
        rf_fail(&g->error, RF_INVALID, "too large: one tensor would take %.1f GiB, the limit is 4",
                rf_gib(bytes));
    if (!rf_graph_grow(g, &g->slots, &g->slot_capacity, g->slot_count, sizeof *g->slots))
        return (rf_gpu_buffer){0};
    uint32_t id = g->first_vacant ? g->first_vacant : (uint32_t)g->slot_count++;
    if (g->first_vacant)
        g->first_vacant = g->slots[id].next_vacant;
    g->slots[id] = (rf_buffer_slot){.state = RF_BUFFER_SLOT_DECLARED,
                                    .bytes = rf_round_up(bytes, sizeof(uint32_t)),
                                    .guard_bytes = g->guarded ? GUARD_BYTES : 0};
    return (rf_gpu_buffer){.id = id};
}

void rf_graph_keep(rf_graph *g, rf_gpu_buffer buffer) {
    rf_graph_slot(g, buffer)->keeps++;
}

void rf_graph_drop(rf_graph *g, rf_gpu_buffer buffer) {
    rf_graph_slot(g, buffer)->keeps--;
}

void rf_graph_persist(rf_graph *g, rf_gpu_buffer buffer) {
    rf_buffer_slot *slot = rf_graph_slot(g, buffer);
    assert(slot->state != RF_BUFFER_SLOT_PLACED);
    if (!slot->persistent)
        g->totals.persistent_bytes += rf_round_up(slot->bytes, RF_POOL_ALIGNMENT);
    if (g->loop_iterations && !slot->persistent &&
        rf_graph_grow(g, &g->persistent_sizes, &g->persistent_capacity, g->persistent_count,
                      sizeof slot->bytes))
        g->persistent_sizes[g->persistent_count++] = slot->bytes;
    if (rf_weight_stream_add(g, buffer.id))
        return;
    slot->persistent = true;
    slot->cache_pool = g->open_cache_pool;
}

void rf_graph_set_apart(rf_graph *g, rf_gpu_buffer buffer) {
    rf_buffer_slot *slot = rf_graph_slot(g, buffer);
    assert(slot->state != RF_BUFFER_SLOT_PLACED);
    slot->apart = true;
}

void *rf_graph_host_memory(rf_graph *g, size_t bytes) {
    if (!g->device || g->error.kind ||
        !rf_grow(&g->host_blocks, &g->host_capacity, g->host_count + 1, sizeof(void *), &g->error))
        return NULL;
    return g->host_blocks[g->host_count++] = rf_calloc(bytes, 1, &g->error);
}

void rf_graph_dispatch(rf_graph *g, const rf_dispatch *dispatch) {
    if (dispatch->redo && !g->device) /* it changes none of a dry run's totals */
        return;
    g->totals.flop += dispatch->redo ? 0 : dispatch->flop;
    rf_node_action *action =
        rf_graph_record(g, RF_NODE_DISPATCH, dispatch->buffers, RF_KERNEL_BUFFERS);
    if (!action)
        return;
    *action = (rf_node_action){.dispatch = *dispatch};
    action->dispatch.kernel.bf16 = g->target.set->operand_type == RF_DTYPE_BF16;
}

void rf_graph_clear(rf_graph *g, rf_gpu_buffer buffer, uint64_t bytes) {
    rf_node_action *action = rf_graph_record(g, RF_NODE_CLEAR, &buffer, 1);
    if (action)
        *action = (rf_node_action){{"clear", .buffers = {buffer}}, .bytes = bytes};
}

void rf_graph_upload(rf_graph *g, rf_gpu_buffer to, const void *from, uint64_t bytes) {
    rf_node_action *action = rf_graph_record(g, RF_NODE_TRANSFER, &to, 1);
    if (action)
        *action = (rf_node_action){{"upload", .buffers = {to}}, bytes, .from = from};
}

void rf_graph_download(rf_graph *g, void *to, rf_gpu_buffer from, uint64_t bytes) {
    rf_node_action *action = rf_graph_record(g, RF_NODE_TRANSFER, &from, 1);
    if (action)
        *action = (rf_node_action){{"download", .buffers = {from}}, bytes, .to = to};
}
