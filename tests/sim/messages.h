/* The simulated world in the scheduler's own records. Ids and manifests are indices, in decimal. */
#ifndef RF_TESTS_SIM_MESSAGES_H
#define RF_TESTS_SIM_MESSAGES_H

#include "proto/task.h"
#include "tests/sim/machine.h"

rf_job sim_describe_job(const sim_night *night, size_t index);
/* All but its id and beat. */
rf_worker_report sim_describe_machine(const sim_machine *machine);
/* All but its lease, beat and status. */
rf_task_report sim_describe_task(const sim_night *night, const sim_task *task);

/* The index at the start of a name. */
size_t sim_index_of(const char *name);

#endif
