/* The inside of a core, for its own files. */
#ifndef RF_SCHEDULER_CORE_STATE_H
#define RF_SCHEDULER_CORE_STATE_H

#include "scheduler/core/core.h"
#include "scheduler/core/crew.h"
#include "scheduler/core/placement.h"
#include "scheduler/core/preemption.h"

struct rf_core {
    rf_core_config config;
    int64_t now_ms; /* of the step under way */
    rf_book book;
    rf_crew crew;
    rf_entry_list delayed; /* until they may be tried again */
    uint64_t nonce;

    int64_t expire_at_ms; /* before this, nothing expires and no delay ends */
    int64_t place_at_ms;  /* before this, no idle worker would change its mind */
    int64_t advise_at_ms; /* of the next look for a task to preempt and shards to prefetch */
    size_t prefetch_turn; /* among the members */
    uint64_t
        explained_in;   /* the roster's edition when the reasons for waiting were last gone over */
    size_t unexplained; /* the open entries before this place are still to be gone over */

    rf_placer placer;
    rf_preempter preempter;
    rf_board board;
};

static inline bool rf_core_act(rf_core *core, rf_core_action action, rf_error *err) {
    return core->config.act(core->config.context, &action, err);
}

#endif
