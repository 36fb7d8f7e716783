/* A job: one admitted request, and how far it has come. */
#ifndef RF_PROTO_JOB_H
#define RF_PROTO_JOB_H

#include "proto/request.h"
#include "proto/settle.h"
#include "proto/stage.h"

enum { RF_WORKER_ID_SIZE = 81, RF_LEASE_SIZE = 32, RF_REASON_SIZE = 512, RF_KEY_SIZE = 256 };

typedef enum {
    RF_JOB_QUEUED,
    RF_JOB_DENOISING,
    RF_JOB_DECODING, /* from the moment that the latent is stored */
    RF_JOB_DONE,
    RF_JOB_FAILED,
} rf_job_state;

extern const char *const rf_job_state_names[];

/* What a stage's time is predicted from. */
typedef struct {
    double tflop;
    int64_t shard_bytes;      /* of the model's files that it reads */
    int64_t streamable_bytes; /* of weights that it can keep on the host... */
    int passes;               /* ...and then copies to the device so many times */
} rf_work;

/* The sampler's state after so many steps, as the holder of this lease stored it. */
typedef struct {
    char lease[RF_LEASE_SIZE];
    int step;
} rf_checkpoint_ref;

enum { RF_MAX_CHECKPOINTS = 2 };

extern const rf_field rf_checkpoint_ref_fields[];

typedef struct {
    rf_stage name;
    int64_t needs[RF_KERNELS];       /* bytes of device memory on each tier, to run at full speed */
    int64_t least_needs[RF_KERNELS]; /* to run at all; 0 in an older record: as `needs` */
    rf_work work;                    /* zeroed in an older record */
    int attempt;                     /* assignments so far */
    int failures;                    /* those that a worker took up and lost or failed */
    /* Of the assignment that is under way or succeeded; "" and 0 while the stage waits. */
    char worker[RF_WORKER_ID_SIZE];
    char lease[RF_LEASE_SIZE]; /* the attempt's number and a nonce */
    char kernels[16];
    char precision[16]; /* that it ran in */
    double seconds, device_seconds;
    int64_t peak_bytes;
    int resumed_from_step;
} rf_job_stage;

/* Owns its strings. */
typedef struct {
    rf_labels labels;
    rf_sha256 digest;   /* of the request */
    rf_sha256 manifest; /* of the model, pinned at admission */
    int generation;     /* of the result */
    int64_t order;      /* among jobs of one priority, the lowest goes first */
    int64_t sequence;   /* rises with every change */
    int64_t created_ms, updated_ms;
    rf_job_state state;
    rf_stage stage;              /* the one that waits or runs, or ran last */
    char reason[RF_REASON_SIZE]; /* why it waits, or why an attempt or the job failed */
    char warning[RF_WARNING_SIZE];
    char *video; /* where the MP4 is, once the job is done */
    rf_settings settings;
    rf_job_stage stages[RF_STAGES];
    rf_checkpoint_ref checkpoints[RF_MAX_CHECKPOINTS]; /* the newest first */
    size_t checkpoint_count;
} rf_job;

/* Three views of an rf_job: all of it, what users keep, and what they hear of each change. */
extern const rf_format_spec rf_job_format, rf_result_format, rf_event_format;

bool rf_job_is_over(const rf_job *job);
/* The lease that a worker may hold on it now, or "". */
const char *rf_job_lease(const rf_job *job);
/* Of its newest checkpoint, or 0. */
int rf_job_saved_step(const rf_job *job);
/* Keys in the store. A stage's output lies under its lease, so no attempt overwrites another's. */
void rf_job_output_key(const rf_job *job, rf_stage stage, char key[RF_KEY_SIZE]);
void rf_job_result_key(const rf_job *job, char key[RF_KEY_SIZE]);
void rf_checkpoint_key(const char *id, const rf_checkpoint_ref *checkpoint, char key[RF_KEY_SIZE]);
void rf_job_free(rf_job *job);

#endif
