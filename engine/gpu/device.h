/* A Vulkan device and the kernel tier chosen for it. One thread at a time may use a device. */
#ifndef RF_ENGINE_GPU_DEVICE_H
#define RF_ENGINE_GPU_DEVICE_H

#include "engine/gpu/device_info.h"
#include "engine/gpu/kernel_set.h"

/* The devices that can run the engine, GPUs before software drivers. Fails if there is none. */
bool rf_devices_list(rf_device_list *list, rf_error *err);

/* Different threads may open and use different devices at once. */
rf_device *rf_device_open(const rf_device_request *request, rf_error *err);
/* Opens it anew, on a tier that it offers, once nothing uses it. A failure loses the device. */
bool rf_device_reopen(rf_device *device, rf_tier tier, rf_error *err);
/* Allocating takes a driver longer than a small decode takes the GPU. So freed device memory is
 * kept for the next request of its size: see rf_memory_expect_repeats. This frees it all. */
void rf_device_trim(rf_device *device);
/* Sets the budget to what the device has room for now, up to `most_bytes`, but not below what is
 * held. */
void rf_device_measure(rf_device *device, uint64_t most_bytes);

void rf_device_follow(rf_device *device, rf_device_pulse pulse);
const rf_device_info *rf_device_describe(const rf_device *device);
const rf_kernel_set *rf_device_kernel_set(const rf_device *device);
/* Belongs to the device. Tests change it, between graphs, to reach other kernels. */
rf_target *rf_device_target(rf_device *device);
/* What its budget has left. */
uint64_t rf_device_room(const rf_device *device);
/* The host memory that streamed weights may take now. */
uint64_t rf_device_host_budget(const rf_device *device);
/* The most device memory held at once since the last call, which starts a new measurement. */
uint64_t rf_device_take_peak(rf_device *device);
/* How long it has run commands since the last call, by its own timestamps. 0 if it has none. */
double rf_device_take_busy_seconds(rf_device *device);
/* What that call would return now. */
double rf_device_peek_busy_seconds(const rf_device *device);
/* How long its runs have waited, in all, for kernels to be compiled and tuned. */
double rf_device_compile_seconds(const rf_device *device);
/* Writes newly compiled kernels to the pipeline cache, as closing does, in case it never closes. */
void rf_device_save_pipelines(rf_device *device);
/* Accepts NULL. Close whatever uses the device first. */
void rf_device_close(rf_device *device);

#endif
