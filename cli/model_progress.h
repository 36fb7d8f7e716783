/* Shows one transfer of bytes after another, and ends it when a signal asks to stop. */
#ifndef RF_CLI_MODEL_PROGRESS_H
#define RF_CLI_MODEL_PROGRESS_H

#include "base/transfer.h"
#include "cli/meter.h"

/* Starts zeroed. Erase the meter before printing anything else. */
typedef struct {
    rf_task_report report;
    rf_gauge gauge;
    rf_meter meter;
} rf_model_progress;

/* Labels the next transfer. The result borrows `progress`. */
rf_transfer rf_model_progress_begin(rf_model_progress *progress, rf_task_phase phase,
                                    const char *label);

#endif
