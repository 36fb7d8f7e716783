/* The service around the core, cut down to what decides whether a job survives: what is written
 * where and in which order, and how a new leader reads it back. */
#ifndef RF_TESTS_SIM_FAULTS_LEADER_H
#define RF_TESTS_SIM_FAULTS_LEADER_H

#include "tests/sim/faults/world.h"

/* Another takes over a little later. This one may yet finish writing a result. */
void sim_leader_depose(sim_world *w);
/* Redis goes back to this state, which deposes the leader. */
void sim_leader_lose_state(sim_world *w, const sim_redis *older);
void sim_leader_tick(sim_world *w);

#endif
