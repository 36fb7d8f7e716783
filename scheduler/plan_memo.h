/* The plans of the last few kinds of job. A night's batch has thousands of prompts and few
 * kinds, and planning one takes many dry runs. */
#ifndef RF_SCHEDULER_PLAN_MEMO_H
#define RF_SCHEDULER_PLAN_MEMO_H

#include "proto/job.h"

/* Starts zeroed, and owns nothing. */
typedef struct {
    struct rf_planned_kind {
        rf_sha256 manifest;
        rf_settings settings;
        rf_job_stage stages[RF_STAGES];
    } kinds[64];
    size_t kept; /* ever; the oldest makes way */
} rf_plan_memo;

/* Fills in a new job's stages if one was kept that differs only in its prompts, its seed and what
 * its image shows. */
bool rf_plan_memo_recall(const rf_plan_memo *memo, rf_job *job);
void rf_plan_memo_keep(rf_plan_memo *memo, const rf_job *job);

#endif
