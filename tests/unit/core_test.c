/* Drives the scheduler's core by hand, and reads its actions as a transcript. */
#include "base/numbers.h"
#include "base/text.h"
#include "scheduler/core/core.h"
#include "tests/support/test.h"

#include <stdio.h>

enum { LEASE_MS = 1000, RETRY_MS = 100 };

static rf_core *core;
static int64_t now_ms, beat, order;
static char transcript[1024];

static bool write_down(void *context, const rf_core_action *action, rf_error *err) {
    (void)context, (void)err;
    static const char *const verbs[] = {"record", "announce", "assign", "publish", "refuse"};
    char *end = transcript + strlen(transcript);
    size_t room = sizeof transcript - strlen(transcript);
    const rf_job *job = action->job;
    if (action->kind == RF_DO_FORGET_WORKER)
        snprintf(end, room, "forget %s; ", action->worker);
    else if (action->kind == RF_DO_ASSIGN)
        snprintf(end, room, "%s %s on %s; ", rf_stage_name(job->stage), job->labels.id,
                 job->stages[job->stage].worker);
    else
        snprintf(end, room, "%s %s %s; ", verbs[action->kind], job->labels.id,
                 rf_job_state_names[job->state]);
    return true;
}

static void restart(void) {
    rf_core_close(core);
    rf_error err;
    core = rf_core_open(&(rf_core_config){.lease_ms = LEASE_MS,
                                          .retry_ms = RETRY_MS,
                                          .max_attempts = 2,
                                          .seed = (uint64_t)++beat << 32,
                                          .act = write_down},
                        &err);
}

/* Returns what the core did. */
static const char *step(rf_core_event event) {
    transcript[0] = '\0';
    rf_error err;
    EXPECT_OK(rf_core_step(core, event, now_ms, &err), err);
    return transcript;
}

#define EXPECT_ACTS(call, want)                                                                    \
    do {                                                                                           \
        const char *got = (call);                                                                  \
        EXPECT_TEXT(got, want);                                                                    \
    } while (0)

static const char *tick(int64_t elapsed_ms) {
    now_ms += elapsed_ms;
    return step((rf_core_event){.kind = RF_ON_TICK});
}

/* Matrix cores halve the need. */
static rf_job new_job(const char *id, int denoise_gib, int decode_gib) {
    rf_job job = {.order = ++order};
    RF_TEXT_SET(job.labels.id, id);
    for (rf_stage s = 0; s < RF_STAGES; s++) {
        int64_t need = (s == RF_STAGE_DENOISE ? denoise_gib : decode_gib) * (int64_t)RF_GIB;
        job.stages[s] = (rf_job_stage){.name = s, .needs = {need, need / 2, need / 2}};
    }
    return job;
}

static const char *admit(rf_job job) {
    return step((rf_core_event){.kind = RF_ON_ADMIT, .job = &job});
}

static rf_worker_report new_worker(const char *id, int gib, rf_kernels kernels) {
    rf_worker_report worker = {
        .beat = ++beat, .kernels = kernels, .budget_bytes = gib * (int64_t)RF_GIB};
    RF_TEXT_SET(worker.id, id);
    return worker;
}

static const char *hear(rf_worker_report worker) {
    return step((rf_core_event){.kind = RF_ON_WORKER, .worker = &worker});
}

static const char *join(const char *id, int gib) {
    return hear(new_worker(id, gib, RF_KERNELS_PLAIN));
}

static rf_task_report new_report(const char *id, rf_task_status status) {
    rf_task_report report = {.beat = ++beat, .status = status, .error = "the disk is full"};
    RF_TEXT_SET(report.id, id);
    RF_TEXT_SET(report.lease, rf_job_lease(rf_core_find(core, id)));
    return report;
}

static const char *deliver(rf_task_report report) {
    return step((rf_core_event){.kind = RF_ON_TASK, .task = &report});
}

static const char *report(const char *id, rf_task_status status) {
    return deliver(new_report(id, status));
}

/* Job a runs on worker w. */
static void start_one(void) {
    join("w", 8);
    EXPECT_ACTS(admit(new_job("a", 1, 1)), "announce a queued; ");
    EXPECT_ACTS(tick(0), "denoise a on w; ");
    EXPECT_ACTS(report("a", RF_TASK_RUNNING), "announce a denoising; ");
}

static void test_stages_go_where_they_fit(void) {
    join("huge", 80);
    join("big", 24);
    join("small", 4);
    admit(new_job("a", 20, 3));
    EXPECT_ACTS(tick(0), "denoise a on big; ");
    EXPECT_ACTS(report("a", RF_TASK_SUCCEEDED), "announce a denoising; announce a decoding; ");
    EXPECT_ACTS(tick(0), "decode a on small; ");
    rf_task_report last = new_report("a", RF_TASK_SUCCEEDED);
    EXPECT_ACTS(deliver(last), "publish a done; ");
    EXPECT_ACTS(deliver(last), "");
}

static void test_tiers(void) {
    rf_worker_report cpu = new_worker("cpu", 64, RF_KERNELS_COOP);
    cpu.software = true;
    hear(cpu);
    join("plain", 10);
    hear(new_worker("coop", 12, RF_KERNELS_COOP));
    admit(new_job("a", 1, 1));
    admit(new_job("b", 16, 1));
    admit(new_job("c", 1, 1));
    EXPECT_ACTS(tick(0), "denoise a on coop; denoise b on cpu; denoise c on plain; ");
    report("a", RF_TASK_REFUSED);
    admit(new_job("d", 16, 1));
    EXPECT_ACTS(tick(0), "denoise d on coop; ");
}

static void test_the_least_will_do_but_more_is_preferred(void) {
    static const char *const ids[] = {"a", "b", "c", "d", "e"};
    join("3", 3);
    join("4", 4);
    join("8", 8);
    join("10", 10);
    join("80", 80);
    for (size_t i = 0; i < RF_COUNT(ids); i++) {
        rf_job job = new_job(ids[i], 10, 1);
        job.stages[RF_STAGE_DENOISE].least_needs[RF_KERNELS_PLAIN] = 4 * (int64_t)RF_GIB;
        admit(job);
    }
    EXPECT_ACTS(tick(0), "denoise a on 10; denoise b on 80; denoise c on 8; denoise d on 4; ");
}

static void test_a_misfit_waits_and_blocks_nothing(void) {
    admit(new_job("a", 9, 1));
    const rf_job *a = rf_core_find(core, "a");
    EXPECT_TEXT(a->reason, "waiting: no worker is running");
    join("w", 8);
    admit(new_job("b", 1, 1));
    EXPECT_ACTS(tick(0), "denoise b on w; record a queued; ");
    EXPECT_TEXT(a->reason, "waiting: denoise needs 9.00 GiB of device memory, and the most on "
                           "offer is 8.00 GiB");
    join("big", 9);
    EXPECT_ACTS(tick(0), "denoise a on big; ");
    EXPECT_TEXT(a->reason, "");
}

static void test_order(void) {
    start_one();
    admit(new_job("second", 1, 1));
    admit(new_job("also-second", 1, 1));
    rf_job urgent = new_job("urgent", 1, 1);
    urgent.labels.priority = 1;
    admit(urgent);
    EXPECT_ACTS(tick(0), "");
    report("a", RF_TASK_SUCCEEDED);
    EXPECT_ACTS(tick(0), "denoise urgent on w; ");
    report("urgent", RF_TASK_REFUSED);
    EXPECT_ACTS(tick(0), "decode a on w; ");
    report("a", RF_TASK_SUCCEEDED);
    EXPECT_ACTS(tick(0), "denoise second on w; ");
}

static void test_ids_are_idempotent(void) {
    start_one();
    EXPECT_ACTS(admit(new_job("a", 1, 1)), "");
    rf_job other = new_job("a", 1, 1);
    other.digest.hex[0] = 'f';
    EXPECT_ACTS(admit(other), "refuse a denoising; ");
}

static void test_only_new_beats_renew_a_lease(void) {
    start_one();
    tick(LEASE_MS - 1);
    rf_task_report renewal = new_report("a", RF_TASK_RUNNING);
    deliver(renewal);
    join("w", 8);
    EXPECT_ACTS(tick(LEASE_MS - 1), "");
    deliver(renewal);
    join("w", 8);
    EXPECT_ACTS(tick(1), "announce a queued; ");
    EXPECT_TEXT(rf_core_find(core, "a")->reason, "denoise attempt 1 on w: its lease expired");
}

static void test_a_lost_worker_is_fenced_off(void) {
    start_one();
    rf_task_report late = new_report("a", RF_TASK_SUCCEEDED);
    tick(LEASE_MS - 1);
    join("heir", 8);
    EXPECT_ACTS(tick(1), "announce a queued; forget w; ");
    EXPECT_ACTS(tick(RETRY_MS - 1), "");
    EXPECT_ACTS(tick(1), "denoise a on heir; ");
    EXPECT_ACTS(deliver(late), "");
}

static void test_retries_are_bounded_and_keep_the_latent(void) {
    start_one();
    join("x", 9);
    report("a", RF_TASK_SUCCEEDED);
    EXPECT_ACTS(tick(0), "decode a on w; ");
    EXPECT_ACTS(report("a", RF_TASK_FAILED), "announce a decoding; ");
    EXPECT_ACTS(tick(RETRY_MS), "decode a on x; ");
    EXPECT_ACTS(report("a", RF_TASK_FAILED), "publish a failed; ");
    const rf_job *a = rf_core_find(core, "a");
    EXPECT_TEXT(a->reason, "decode attempt 2 on x: the disk is full");
    EXPECT(a->stages[RF_STAGE_DENOISE].attempt == 1);
}

static void test_what_costs_no_attempt(void) {
    start_one();
    EXPECT_ACTS(report("a", RF_TASK_RELEASED), "announce a queued; ");
    EXPECT_ACTS(tick(0), "denoise a on w; ");
    now_ms += LEASE_MS;
    join("w", 8);
    EXPECT_ACTS(tick(0), "record a queued; denoise a on w; ");
    rf_worker_report farewell = new_worker("w", 8, RF_KERNELS_PLAIN);
    farewell.leaving = true;
    EXPECT_ACTS(hear(farewell), "record a queued; forget w; ");
    const rf_job_stage *stage = &rf_core_find(core, "a")->stages[RF_STAGE_DENOISE];
    EXPECT(stage->attempt == 3 && stage->failures == 0);
}

static void test_restore(void) {
    start_one();
    admit(new_job("b", 1, 1));
    rf_job recorded[] = {new_job("a", 1, 1), *rf_core_find(core, "a"), *rf_core_find(core, "b")};
    restart();
    now_ms += 10 * (int64_t)LEASE_MS;
    for (size_t i = 0; i < RF_COUNT(recorded); i++)
        EXPECT_ACTS(step((rf_core_event){.kind = RF_ON_RESTORE, .job = &recorded[i]}), "");
    join("w", 8);
    EXPECT_ACTS(tick(LEASE_MS - 1), "");
    EXPECT_ACTS(report("a", RF_TASK_SUCCEEDED), "announce a decoding; ");
    EXPECT_ACTS(tick(0), "decode a on w; ");
}

static const char *leave_device(const char *id) {
    rf_task_report leaving = new_report(id, RF_TASK_RUNNING);
    leaving.left_device = true;
    return deliver(leaving);
}

/* On worker w, job a's decode has left the device, and b's denoise is on it. Job c waits. */
static void start_two(void) {
    start_one();
    admit(new_job("b", 1, 1));
    admit(new_job("c", 1, 1));
    report("a", RF_TASK_SUCCEEDED);
    EXPECT_ACTS(tick(0), "decode a on w; ");
    report("a", RF_TASK_RUNNING);
    EXPECT_ACTS(tick(0), "");
    EXPECT_ACTS(leave_device("a"), "");
    EXPECT_ACTS(tick(0), "denoise b on w; ");
}

static void test_a_task_that_left_the_device_makes_room_for_one_more(void) {
    start_two();
    report("b", RF_TASK_SUCCEEDED);
    EXPECT_ACTS(tick(0), "decode b on w; ");
    leave_device("b");
    EXPECT_ACTS(tick(0), "");
    EXPECT_ACTS(report("a", RF_TASK_SUCCEEDED), "publish a done; ");
    EXPECT_ACTS(tick(0), "denoise c on w; ");
    admit(new_job("d", 1, 1));
    EXPECT_ACTS(report("b", RF_TASK_SUCCEEDED), "publish b done; ");
    EXPECT_ACTS(tick(0), "");
}

static void test_a_lost_worker_loses_both_its_tasks(void) {
    start_two();
    rf_worker_report leaving = new_worker("w", 8, RF_KERNELS_PLAIN);
    leaving.leaving = true;
    EXPECT_ACTS(hear(leaving), "announce a decoding; record b queued; forget w; ");
}

int main(void) {
    void (*const tests[])(void) = {
        test_stages_go_where_they_fit,
        test_tiers,
        test_the_least_will_do_but_more_is_preferred,
        test_a_misfit_waits_and_blocks_nothing,
        test_order,
        test_ids_are_idempotent,
        test_only_new_beats_renew_a_lease,
        test_a_lost_worker_is_fenced_off,
        test_retries_are_bounded_and_keep_the_latent,
        test_what_costs_no_attempt,
        test_restore,
        test_a_task_that_left_the_device_makes_room_for_one_more,
        test_a_lost_worker_loses_both_its_tasks,
    };
    for (size_t i = 0; i < RF_COUNT(tests); i++) {
        restart();
        tests[i]();
    }
    rf_core_close(core);
    return rf_test_finish();
}
