#include "scheduler/restore.h"

#include "scheduler/ledger.h"

#include <string.h>

enum { REPLAY_TIMEOUT_MS = 10000 };

typedef struct {
    rf_core *core;
    int64_t now_ms;
    rf_live *copy_to; /* NULL for jobs that come from there */
    bool has_live_jobs;
} restorer;

static bool restore_job(const restorer *r, const char *text, size_t size, rf_error *err) {
    rf_job job = {0};
    if (!rf_record_decode(&rf_job_format, text, size, &job, err))
        return rf_ledger_pass_over(err);
    const rf_job *known = rf_core_find(r->core, job.labels.id);
    bool ok = (known && known->sequence >= job.sequence) ||
              ((!r->copy_to || rf_live_restore(r->copy_to, &job, err)) &&
               rf_core_step(r->core, (rf_core_event){RF_ON_RESTORE, .job = &job}, r->now_ms, err));
    rf_job_free(&job);
    return ok;
}

static bool restore_live_job(void *context, const char *record, rf_error *err) {
    restorer *r = context;
    r->has_live_jobs = true;
    return restore_job(r, record, strlen(record), err);
}

static bool replay(const restorer *r, rf_kafka_reader *jobs, rf_error *err) {
    for (;;) {
        rf_kafka_message message;
        if (!rf_kafka_read(jobs, REPLAY_TIMEOUT_MS, &message, err))
            return false;
        if (!message.value)
            return message.caught_up || rf_fail(err, RF_TRANSIENT, "Kafka sends no recorded jobs");
        if (message.size > 0 && !restore_job(r, message.value, message.size, err))
            return false;
    }
}

bool rf_restore_jobs(rf_core *core, rf_live *live, const rf_farm *farm, int64_t now_ms,
                     rf_error *err) {
    restorer r = {.core = core, .now_ms = now_ms};
    int64_t offset = 0;
    if (!rf_live_each(live, RF_LIVE_JOBS, restore_live_job, &r, err) ||
        (r.has_live_jobs && !rf_live_get_replay_offset(live, &offset, err)))
        return false;
    r.copy_to = live;
    rf_kafka_reader *jobs = rf_farm_open_reader(farm, RF_TOPIC_JOBS, 0, offset, err);
    bool ok = jobs && replay(&r, jobs, err) && rf_live_flush(live, err);
    rf_kafka_reader_close(jobs);
    return ok;
}

static bool restore_profile(void *context, const char *record, rf_error *err) {
    const restorer *r = context;
    rf_worker_report profile = {0};
    if (!rf_record_decode(&rf_worker_report_format, record, strlen(record), &profile, err))
        return rf_ledger_pass_over(err);
    return rf_core_step(r->core, (rf_core_event){RF_ON_PROFILE, .worker = &profile}, r->now_ms,
                        err);
}

bool rf_restore_profiles(rf_core *core, rf_live *live, int64_t now_ms, rf_error *err) {
    restorer r = {.core = core, .now_ms = now_ms};
    return rf_live_each(live, RF_LIVE_PROFILES, restore_profile, &r, err);
}
