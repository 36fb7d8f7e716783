/* What a worker measures of itself before it joins a farm. */
#ifndef RF_WORKER_MEASURE_H
#define RF_WORKER_MEASURE_H

#include "engine/gpu/device.h"
#include "proto/worker.h"

/* Fills in the report's speeds and host memory, and logs them. Call it before any model is loaded,
 * which would make the host look smaller than it is to the next. Fails only if the device is lost:
 * after any other trouble the speeds are left unmeasured. */
bool rf_worker_measure(rf_device *device, rf_worker_report *report, rf_error *err);

#endif
