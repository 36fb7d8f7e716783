/* The simulated workers. Each does a step of its task in a tick. */
#ifndef RF_TESTS_SIM_FAULTS_WORKERS_H
#define RF_TESTS_SIM_FAULTS_WORKERS_H

#include "tests/sim/faults/world.h"

/* Another process takes its place a little later, with a new id. */
void sim_worker_kill(sim_world *w, sim_worker *worker);
void sim_worker_tick(sim_world *w, sim_worker *worker);

#endif
