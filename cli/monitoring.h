/* What the scheduler and the worker share to be watched: their log's form, and their vital signs.
 */
#ifndef RF_CLI_MONITORING_H
#define RF_CLI_MONITORING_H

#include "cli/command.h"

extern const rf_option rf_monitoring_options[];

/* Runs a service as those options say. */
bool rf_run_monitored(const rf_args *args, bool (*serve)(const rf_args *args, rf_error *err),
                      rf_error *err);

#endif
