#include "scheduler/publisher.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/text.h"

#include <limits.h>
#include <string.h>

typedef struct {
    rf_job *jobs;
    size_t count, capacity;
} verdicts;

/* Only the first result counts. It may be one that a scheduler wrote just before it died. */
static bool announce_stored(rf_ledger *ledger, const rf_job *job, const char *key, rf_error *err) {
    char *text;
    size_t size;
    if (!rf_store_get(ledger->store, key, RF_MIB, &text, &size, err))
        return false;
    rf_job stored = {.labels = job->labels, .order = job->order, .stage = job->stage};
    rf_error unreadable;
    bool ours = text && rf_record_decode(&rf_result_format, text, size, &stored, &unreadable) &&
                rf_sha256_equal(&stored.digest, &job->digest) && rf_job_is_over(&stored);
    free(text);
    rf_job outcome = ours ? stored : *job;
    outcome.sequence = job->sequence;
    if (!ours) {
        outcome.state = RF_JOB_FAILED;
        outcome.video = NULL;
        RF_TEXT_SET(outcome.reason, "the store holds another request's result under this id");
    }
    bool ok = rf_ledger_announce(ledger, &outcome, err);
    rf_job_free(&stored);
    return ok;
}

static bool publish(rf_ledger *ledger, const rf_job *job, rf_error *err) {
    char key[RF_KEY_SIZE];
    rf_job_result_key(job, key);
    char *text = rf_record_encode(&rf_result_format, job, err);
    bool won;
    bool ok = text && rf_store_create(ledger->store, key, "application/json", text, strlen(text),
                                      &won, err);
    free(text);
    return ok &&
           (won ? rf_ledger_announce(ledger, job, err) : announce_stored(ledger, job, key, err)) &&
           rf_ledger_flush(ledger, err);
}

static bool collect(void *context, const char *record, rf_error *err) {
    verdicts *list = context;
    rf_job job = {0};
    if (!rf_grow(&list->jobs, &list->capacity, list->count + 1, sizeof job, err))
        return false;
    if (!rf_record_decode(&rf_job_format, record, strlen(record), &job, err))
        return rf_ledger_pass_over(err);
    list->jobs[list->count++] = job;
    return true;
}

static int compare_ends(const void *a, const void *b) {
    int64_t x = ((const rf_job *)a)->updated_ms, y = ((const rf_job *)b)->updated_ms;
    return (x > y) - (x < y);
}

static bool publish_all(rf_publisher *publisher, rf_error *err) {
    verdicts list = {0};
    bool ok = rf_live_each(publisher->ledger.live, RF_LIVE_VERDICTS, collect, &list, err);
    if (list.count > 0)
        qsort(list.jobs, list.count, sizeof *list.jobs, compare_ends);
    for (size_t i = 0; i < list.count; i++) {
        ok = ok && publish(&publisher->ledger, &list.jobs[i], err);
        rf_bell_ring(publisher->mail);
        rf_job_free(&list.jobs[i]);
    }
    free(list.jobs);
    return ok;
}

static bool await_verdicts(void *context, rf_error *err) {
    rf_publisher *publisher = context;
    rf_bell_wait(&publisher->aide.bell, INT_MAX);
    return publish_all(publisher, err);
}

bool rf_publisher_start(rf_publisher *publisher, const rf_farm *farm, rf_lead_claim claim,
                        rf_store *store, rf_bell *mail, rf_error *err) {
    publisher->mail = mail;
    return rf_ledger_open(&publisher->ledger, farm, claim, store, err) &&
           publish_all(publisher, err) &&
           rf_aide_start(&publisher->aide, await_verdicts, publisher, err);
}

void rf_publisher_stop(rf_publisher *publisher) {
    rf_aide_stop(&publisher->aide);
    rf_ledger_close(&publisher->ledger);
}
