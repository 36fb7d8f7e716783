#include "scheduler/term.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/entropy.h"
#include "base/numbers.h"
#include "base/text.h"
#include "scheduler/courier.h"
#include "scheduler/forecaster.h"
#include "scheduler/intake.h"
#include "scheduler/ledger.h"
#include "scheduler/listener.h"
#include "scheduler/publisher.h"
#include "scheduler/restore.h"

#include <string.h>

enum { TICK_MS = 50, PROMPT_HEARING_MS = 250 };

/* Who has work once the ledger is flushed. */
typedef struct {
    bool mail, tasks, verdicts;
} chores;

struct rf_term {
    const rf_scheduler_config *config;
    rf_store *store;
    rf_lead_claim claim;
    int64_t epoch_ms; /* what makes the steady clock a date */
    rf_ledger ledger;
    rf_core *core;
    rf_dead_letter *letter; /* of the request being admitted, should the core refuse it */
    chores chores;

    rf_bell news;
    rf_intake intake;
    rf_listener listener;
    rf_courier mail_courier, task_courier;
    rf_publisher publisher;
    rf_forecaster forecaster;
};

/* Leases must not expire because someone set the date. */
static int64_t now_ms(const rf_term *t) {
    return t->epoch_ms + (int64_t)(rf_clock_seconds() * 1000);
}

static bool step(rf_term *t, rf_core_event event, rf_error *err) {
    return rf_core_step(t->core, event, now_ms(t), err);
}

static bool act(void *context, const rf_core_action *action, rf_error *err) {
    rf_term *t = context;
    t->chores.mail = true;
    t->chores.tasks |= action->kind == RF_DO_ASSIGN;
    t->chores.verdicts |= action->kind == RF_DO_PUBLISH;
    if (action->kind != RF_DO_REFUSE)
        return rf_ledger_apply(&t->ledger, action, err);
    rf_error taken;
    rf_admission_fail_taken(action->job->labels.id, &taken);
    RF_TEXT_SET(t->letter->reason, taken.message);
    return rf_ledger_refuse(&t->ledger, t->letter, err);
}

/* A job that exists doesn't depend on what its model's name means today. */
static bool admit(rf_term *t, rf_application *a, rf_error *err) {
    if (*a->letter.reason && !rf_core_find(t->core, a->job.labels.id))
        return rf_ledger_refuse(&t->ledger, &a->letter, err);
    t->letter = &a->letter;
    return step(t, (rf_core_event){RF_ON_ADMIT, .job = &a->job}, err);
}

static bool flush(rf_term *t, rf_error *err) {
    if (!rf_ledger_flush(&t->ledger, err))
        return false;
    if (t->chores.tasks)
        rf_bell_ring(&t->task_courier.aide.bell);
    if (t->chores.verdicts)
        rf_bell_ring(&t->publisher.aide.bell);
    if (t->chores.mail)
        rf_bell_ring(&t->mail_courier.aide.bell);
    t->chores = (chores){0};
    return true;
}

/* A request's offset is committed only once Kafka has its job or its dead letter. */
static bool take_requests(rf_term *t, rf_error *err) {
    t->intake.settled = t->mail_courier.delivered;
    rf_tray *tray = rf_intake_take(&t->intake);
    if (tray->count == 0 && tray->position == t->mail_courier.posted)
        return true;
    for (size_t i = 0; i < tray->count; i++)
        if (!admit(t, &tray->applications[i], err))
            return false;
    if ((tray->count > 0 && !rf_live_save_bookmark(t->ledger.live, tray->bookmark, err)) ||
        !rf_ledger_flush(&t->ledger, err))
        return false;
    t->mail_courier.posted = tray->position;
    t->chores.mail = true;
    return true;
}

/* Here and below, a report that can't be read is no sign of life: its sender will be dropped. */
static bool hear_task(void *context, const char *record, rf_error *err) {
    rf_task_report report = {0};
    return !rf_record_decode(&rf_task_report_format, record, strlen(record), &report, err) ||
           step(context, (rf_core_event){RF_ON_TASK, .task = &report}, err);
}

static bool hear_worker(void *context, const char *record, rf_error *err) {
    rf_worker_report report = {0};
    return !rf_record_decode(&rf_worker_report_format, record, strlen(record), &report, err) ||
           step(context, (rf_core_event){RF_ON_WORKER, .worker = &report}, err);
}

/* After a slow hearing the tick is backdated, so that the delay is never held against a worker. */
static bool decide(rf_term *t, bool hear_everything, rf_error *err) {
    int64_t latest_ms = now_ms(t) + PROMPT_HEARING_MS;
    rf_hearing hearing = {hear_everything, hear_task, hear_worker, t};
    if (!rf_live_hear(t->ledger.live, &hearing, err))
        return false;
    int64_t heard_ms = now_ms(t);
    rf_core_event tick = {.kind = RF_ON_TICK};
    return rf_core_step(t->core, tick, RF_MIN(heard_ms, latest_ms), err) && flush(t, err);
}

static bool check_aides(const rf_term *t, rf_error *err) {
    return rf_aide_check(&t->intake.aide, err) && rf_aide_check(&t->listener.aide, err) &&
           rf_aide_check(&t->mail_courier.aide, err) && rf_aide_check(&t->task_courier.aide, err) &&
           rf_aide_check(&t->publisher.aide, err) && rf_aide_check(&t->forecaster.aide, err);
}

bool rf_term_run_round(rf_term *term, rf_error *err) {
    rf_bell_wait(&term->news, TICK_MS);
    return take_requests(term, err) && decide(term, false, err) &&
           rf_forecaster_offer(&term->forecaster, term->core, now_ms(term), err) &&
           check_aides(term, err);
}

/* A measured profile comes last, and so beats a declared one. */
static bool restore_core(rf_term *t, rf_error *err) {
    rf_core_config config = t->config->core;
    config.act = act;
    config.context = t;
    t->core = rf_entropy(&config.seed, err) ? rf_core_open(&config, err) : NULL;
    bool ok = t->core != NULL;
    for (size_t i = 0; ok && i < t->config->profile_count; i++)
        ok = step(t, (rf_core_event){RF_ON_PROFILE, .worker = &t->config->profiles[i]}, err);
    ok = ok && rf_restore_profiles(t->core, t->ledger.live, now_ms(t), err) &&
         rf_restore_jobs(t->core, t->ledger.live, &t->config->farm, now_ms(t), err);
    t->mail_courier.follows_jobs = ok;
    return ok;
}

/* The publisher comes before the core, which then finds those jobs over. */
bool rf_term_begin(rf_term *term, rf_error *err) {
    rf_term *t = term;
    const rf_farm *farm = &t->config->farm;
    rf_bell *mail = &t->mail_courier.aide.bell;
    rf_bookmark bookmark;
    return rf_ledger_open(&t->ledger, farm, t->claim, t->store, err) &&
           rf_courier_start(&t->mail_courier, farm, t->claim, RF_OUTBOX_GENERAL, err) &&
           rf_courier_start(&t->task_courier, farm, t->claim, RF_OUTBOX_TASKS, err) &&
           rf_publisher_start(&t->publisher, farm, t->claim, t->store, mail, err) &&
           restore_core(t, err) && rf_live_get_bookmark(t->ledger.live, &bookmark, err) &&
           rf_intake_start(&t->intake, farm, t->store, bookmark, &t->news, err) &&
           rf_listener_start(&t->listener, farm, &t->news, err) &&
           rf_forecaster_start(&t->forecaster, farm, t->claim, err) && decide(t, true, err);
}

rf_term *rf_term_open(const rf_scheduler_config *config, rf_store *store, rf_lead_claim claim,
                      rf_error *err) {
    rf_term *term = rf_calloc(1, sizeof *term, err);
    if (!term)
        return NULL;
    term->config = config;
    term->store = store;
    term->claim = claim;
    term->epoch_ms = rf_clock_unix_ms() - now_ms(term);
    term->news = RF_SILENT_BELL;
    return term;
}

void rf_term_close(rf_term *term) {
    if (!term)
        return;
    rf_forecaster_stop(&term->forecaster);
    rf_intake_stop(&term->intake);
    rf_listener_stop(&term->listener);
    rf_publisher_stop(&term->publisher);
    rf_courier_stop(&term->task_courier);
    rf_courier_stop(&term->mail_courier);
    rf_core_close(term->core);
    rf_ledger_close(&term->ledger);
    free(term);
}
