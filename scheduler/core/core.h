/* Every decision about jobs: events in, actions out, time as an argument. The core reads no clock,
 * does no I/O and draws nothing but from its seed, so that any driver can run it and a test can
 * replay it. One thread at a time. */
#ifndef RF_SCHEDULER_CORE_CORE_H
#define RF_SCHEDULER_CORE_CORE_H

#include "proto/task.h"

/* Reports may be repeated: only a new beat counts as a sign of life. */
typedef struct {
    enum {
        RF_ON_ADMIT,   /* a new request, as `job` */
        RF_ON_RESTORE, /* a `job` as it was recorded; replaces one with the same id */
        RF_ON_WORKER,  /* `worker` */
        RF_ON_PROFILE, /* a `worker` that its pool had or will have: it counts only for backlogs */
        RF_ON_TASK,    /* `task` */
        RF_ON_TICK,    /* time has passed: leases expire, and tasks are placed */
    } kind;
    rf_job *job; /* the core takes what it owns, and leaves it zeroed */
    const rf_worker_report *worker;
    const rf_task_report *task;
} rf_core_event;

/* The first four also ask the driver to record the job. */
typedef struct {
    enum {
        RF_DO_RECORD,
        RF_DO_ANNOUNCE, /* users should hear of this change */
        RF_DO_ASSIGN,   /* send its task */
        RF_DO_PUBLISH,  /* it is over: write its result, and announce it */
        RF_DO_REFUSE,   /* the request being admitted is not the one that has this job's id */
        RF_DO_FORGET_WORKER,
        RF_DO_ORDER, /* replace a worker's `orders` */
    } kind;
    const rf_job *job;
    const char *worker;
    const rf_worker_orders *orders;
} rf_core_action;

typedef struct {
    char tenant[RF_LABEL_SIZE];
    double weight; /* above 0 */
} rf_tenant_weight;

typedef struct {
    int64_t lease_ms;   /* how long a task or a worker may stay silent */
    int64_t retry_ms;   /* the wait before another attempt, times the failures so far */
    int max_attempts;   /* of each stage */
    int64_t ageing_ms;  /* how long a task is passed over before it rises; 0: it never does */
    int64_t preempt_ms; /* the least that preempting or moving a task must gain; 0: never */
    const rf_tenant_weight *weights; /* borrowed; a tenant that isn't listed weighs 1 */
    size_t weight_count;
    uint64_t seed; /* of the leases' nonces; differs between any two runs that share workers */
    /* Takes each action, in order. It borrows the action for the call, and may not step the core.
     */
    bool (*act)(void *context, const rf_core_action *action, rf_error *err);
    void *context;
} rf_core_config;

typedef struct rf_core rf_core;

rf_core *rf_core_open(const rf_core_config *config, rf_error *err);
/* After a failure the core knows more than its driver recorded: close it, and restore a new one. */
bool rf_core_step(rf_core *core, rf_core_event event, int64_t now_ms, rf_error *err);
/* Valid until the next step. NULL if there is no such job. */
const rf_job *rf_core_find(const rf_core *core, const char *id);
/* Accepts NULL. */
void rf_core_close(rf_core *core);

#endif
