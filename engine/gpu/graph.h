/* Work recorded for a device, and the buffers that it passes through.
 *
 * Recording returns no errors: the graph keeps the first error for rf_graph_run to report, and
 * does nothing after it. A buffer has memory only from its first use in a run to its last, unless
 * it is kept. A graph can be recorded into and run again and again, by one thread. */
#ifndef RF_ENGINE_GPU_GRAPH_H
#define RF_ENGINE_GPU_GRAPH_H

#include "engine/gpu/device_info.h"
#include "engine/gpu/kernel_set.h"
#include "engine/gpu/profile.h"

typedef struct rf_graph rf_graph;

/* Reports how much of a run is finished, from 0 to 1. The first call comes as soon as the device
 * has work, so what the host does in it costs no time. Returning false stops it with RF_STOPPED. */
typedef struct {
    bool (*advanced)(void *context, double fraction); /* may be NULL */
    void *context;
} rf_watch;

rf_graph *rf_graph_create(rf_device *device, rf_error *err);
/* A graph with no device. Running it touches no data, and gives the totals of a real run. */
rf_graph *rf_graph_create_dry(rf_tier tier, rf_error *err);
/* The same for one device, which may lack what others of its tier have. */
rf_graph *rf_graph_create_dry_for(const rf_target *target, rf_error *err);
/* Ends a stage: makes g as good as new, even after a failure, but for its weight cache. The
 * networks there are then idle; those whose loading was cut short are evicted. */
void rf_graph_reset(rf_graph *g);
/* Accepts NULL. */
void rf_graph_destroy(rf_graph *g);

const rf_target *rf_graph_target(const rf_graph *g);
/* Records with another set from now on: see rf_kernel_set_in_f16. Returns the one to go back to. */
const rf_kernel_set *rf_graph_swap_set(rf_graph *g, const rf_kernel_set *set);
bool rf_graph_is_dry(const rf_graph *g);
rf_graph_totals rf_graph_measure(const rf_graph *g);
/* The bytes that the graph may hold in all: the device's budget less what other graphs hold, and
 * no more than its limit. A stage picks the fastest configuration whose dry run fits this, or else
 * its smallest. A dry graph may pass its budget, and has none until it is given a limit. */
uint64_t rf_graph_budget(const rf_graph *g);
void rf_graph_limit(rf_graph *g, uint64_t bytes);
/* The host memory that its weight blocks may take now. A dry graph has no limit. */
uint64_t rf_graph_host_budget(const rf_graph *g);
/* Later runs add their device time to `profile`, until it is set to NULL. */
void rf_graph_profile(rf_graph *g, rf_profile *profile);
/* For tests: later buffers start full of NaNs and lie between guard bytes, and a run fails if a
 * kernel has changed those. */
void rf_graph_guard(rf_graph *g);

rf_gpu_buffer rf_graph_buffer(rf_graph *g, uint64_t bytes);
/* The buffer outlives runs until it is dropped as often as it was kept. Both accept no buffer. */
void rf_graph_keep(rf_graph *g, rf_gpu_buffer buffer);
void rf_graph_drop(rf_graph *g, rf_gpu_buffer buffer);
/* The buffer lives as long as the graph, in a pool apart from temporary ones. Call before its run.
 */
void rf_graph_persist(rf_graph *g, rf_gpu_buffer buffer);
/* For a long-lived temporary buffer: it goes in the persistent pool, where it cannot pin a larger
 * block that short-lived ones need. Call before its run. */
void rf_graph_set_apart(rf_graph *g, rf_gpu_buffer buffer);
/* Zeroed host memory that lasts until the next run ends. NULL if the graph is dry or has failed. */
void *rf_graph_host_memory(rf_graph *g, size_t bytes);

void rf_graph_dispatch(rf_graph *g, const rf_dispatch *dispatch);
/* `bytes` is a multiple of 4. */
void rf_graph_clear(rf_graph *g, rf_gpu_buffer buffer, uint64_t bytes);
/* Both borrow the host memory until the next run ends. A dry graph accepts NULL. */
void rf_graph_upload(rf_graph *g, rf_gpu_buffer to, const void *from, uint64_t bytes);
void rf_graph_download(rf_graph *g, void *to, rf_gpu_buffer from, uint64_t bytes);
void rf_graph_fail(rf_graph *g, const rf_error *err);

/* Does what was recorded and waits for it. After a failure it can only be destroyed or reset. */
bool rf_graph_run(rf_graph *g, rf_watch watch, rf_error *err);
/* Between runs: gives the device back the memory that holds nothing. */
void rf_graph_trim(rf_graph *g);
/* Between runs: ends the weight blocks and the persistent buffers, but for those that are kept or
 * cached, and trims. */
void rf_graph_evict(rf_graph *g);

#endif
