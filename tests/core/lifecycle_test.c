/* Admission, leases, retries and restoring. */
#include "tests/core/rig.h"

enum { LEASE_MS = 1000 };

/* Job a runs on worker w. */
static void start_one(void) {
    join("w", 8);
    EXPECT_ACTS(admit(new_job("a", 1, 1)), "announce a queued; ");
    EXPECT_ACTS(tick(0), "denoise a on w; ");
    EXPECT_ACTS(report("a", RF_TASK_RUNNING), "announce a denoising; ");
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

static void save(const char *id, int step) {
    rf_task_report saving = new_report(id, RF_TASK_RUNNING);
    saving.checkpoint_step = step;
    deliver(saving);
}

static void test_the_two_newest_checkpoints_are_kept_until_the_latent_is(void) {
    start_one();
    const rf_job *a = rf_core_find(core, "a");
    static const int steps[] = {10, 20, 30, 30};
    for (size_t i = 0; i < RF_COUNT(steps); i++)
        save("a", steps[i]);
    report("a", RF_TASK_RELEASED);
    EXPECT(a->checkpoint_count == 2 && a->checkpoints[0].step == 30 &&
           a->checkpoints[1].step == 20);
    tick(0);
    report("a", RF_TASK_SUCCEEDED);
    EXPECT(a->checkpoint_count == 0);
}

static void test_a_lost_attempt_that_got_further_costs_nothing(void) {
    start_one();
    const rf_job_stage *stage = &rf_core_find(core, "a")->stages[RF_STAGE_DENOISE];
    static const struct { int step, failures; } attempts[] = {{10, 0}, {20, 0}, {30, 0}, {30, 1}};
    for (size_t i = 0; i < RF_COUNT(attempts); i++) {
        save("a", attempts[i].step);
        EXPECT(strstr(tick(LEASE_MS), "announce a queued; forget w; "));
        EXPECT(stage->failures == attempts[i].failures);
        join("w", 8);
        EXPECT_ACTS(tick(RETRY_MS), "denoise a on w; ");
    }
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

static void test_no_worker_is_missed_before_any_was_heard(void) {
    start_one();
    rf_job recorded = *rf_core_find(core, "a");
    restart();
    step((rf_core_event){.kind = RF_ON_RESTORE, .job = &recorded});
    report("a", RF_TASK_SUCCEEDED);
    EXPECT_TEXT(rf_core_find(core, "a")->reason, "");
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
        test_ids_are_idempotent,
        test_only_new_beats_renew_a_lease,
        test_a_lost_worker_is_fenced_off,
        test_retries_are_bounded_and_keep_the_latent,
        test_what_costs_no_attempt,
        test_the_two_newest_checkpoints_are_kept_until_the_latent_is,
        test_a_lost_attempt_that_got_further_costs_nothing,
        test_restore,
        test_no_worker_is_missed_before_any_was_heard,
        test_a_task_that_left_the_device_makes_room_for_one_more,
        test_a_lost_worker_loses_both_its_tasks,
    };
    return run_tests(tests, RF_COUNT(tests), LEASE_MS);
}
