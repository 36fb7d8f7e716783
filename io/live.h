/* A farm's live state in Redis: jobs, leases, reports, workers and the scheduler's outbox. Each
 * change to a job is one script, which checks the lease or the leading scheduler's nonce.
 * One thread at a time. */
#ifndef RF_IO_LIVE_H
#define RF_IO_LIVE_H

#include "io/farm.h"
#include "proto/task.h"

typedef struct rf_live rf_live;

/* Sends nothing yet. */
rf_live *rf_live_open(const rf_farm *farm, rf_error *err);
/* Accepts NULL. */
void rf_live_close(rf_live *live);

/* Records come as JSON. */
typedef enum {
    RF_LIVE_JOBS,
    RF_LIVE_TASK_REPORTS,
    RF_LIVE_WORKERS,
    RF_LIVE_VERDICTS
} rf_live_table;

/* `visit` may use the connection. A record may come twice. */
bool rf_live_each(rf_live *live, rf_live_table table,
                  bool (*visit)(void *context, const char *record, rf_error *err), void *context,
                  rf_error *err);
/* An absent one is no error, and is left zeroed. The caller frees the job. */
bool rf_live_get_job(rf_live *live, const char *id, rf_job *job, rf_error *err);
bool rf_live_get_report(rf_live *live, const char *id, rf_task_report *report, rf_error *err);

/* For workers. *accepted is false if the lease is gone, or a later beat came first. */
bool rf_live_report_task(rf_live *live, const rf_task_report *report, bool *accepted,
                         rf_error *err);
/* Brings back its orders, which are zeroed if it has none. */
bool rf_live_report_worker(rf_live *live, const rf_worker_report *report, rf_worker_orders *orders,
                           rf_error *err);

/* The rest is for schedulers, of which one leads. */
typedef struct {
    uint64_t nonce; /* never used for a second term */
    int lease_ms;   /* how long after its last renewal another may claim the lead */
} rf_lead_claim;

/* *won is false while another's claim holds. */
bool rf_live_claim_lead(rf_live *live, rf_lead_claim claim, bool *won, rf_error *err);
/* These two may use another connection than the claim did. */
bool rf_live_renew_lead(rf_live *live, rf_lead_claim claim, rf_error *err);
bool rf_live_resign_lead(rf_live *live, rf_lead_claim claim, rf_error *err);

/* Those below act under the connection's last claim. Once another has taken over, or Redis has lost
 * its data, they write nothing and fail with RF_TRANSIENT. */

bool rf_live_check_lead(rf_live *live, rf_error *err);
bool rf_live_order_worker(rf_live *live, const rf_worker_orders *orders, rf_error *err);
bool rf_live_forget_worker(rf_live *live, const char *id, rf_error *err);

/* Holds a job that is over in RF_LIVE_VERDICTS, until it is next saved. */
bool rf_live_save_verdict(rf_live *live, const rf_job *job, rf_error *err);

/* How far the requests have been dealt with. */
typedef struct {
    int64_t next_offset;
    int64_t newest_ms; /* the latest timestamp among them */
} rf_bookmark;

bool rf_live_save_bookmark(rf_live *live, rf_bookmark bookmark, rf_error *err);
/* Zeroed if there is none. */
bool rf_live_get_bookmark(rf_live *live, rf_bookmark *bookmark, rf_error *err);

/* A record on its way to Kafka. */
typedef struct {
    rf_topic topic;
    int partition;
    const char *key;
    const rf_format_spec *format;
    const void *record;
} rf_mail;

enum { RF_MAX_MAIL = 2 };

/* Saves the job and its lease, if `job` isn't NULL, and puts the mail in the outbox: both or
 * neither. */
bool rf_live_save(rf_live *live, const rf_job *job, const rf_mail *mail, size_t mail_count,
                  rf_error *err);
/* Empties the outbox into Kafka, in order. After a failure some mail may go out twice. */
bool rf_live_deliver(rf_live *live, rf_kafka_writer *writer, rf_error *err);

#endif
