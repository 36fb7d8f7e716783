#include "base/stop.h"
#include "cli/command.h"
#include "cli/lookup.h"
#include "io/store.h"

#include <string.h>
#include <strings.h>

static bool check_done(const rf_job *job, rf_error *err) {
    return job->state == RF_JOB_DONE ||
           rf_fail(err, RF_TRANSIENT, "job %s has no video: its state is %s%s%s", job->labels.id,
                   rf_job_state_names[job->state], *job->reason ? ": " : "", job->reason);
}

static bool go_on(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)done, (void)total;
    return !rf_stop_requested();
}

static bool download(const rf_args *args, rf_store *store, const rf_job *job, rf_error *err) {
    char key[RF_KEY_SIZE], named_by_id[RF_ID_SIZE + sizeof ".mp4"];
    rf_job_output_key(job, RF_STAGE_DECODE, key);
    snprintf(named_by_id, sizeof named_by_id, "%s.mp4", job->labels.id);
    const char *path = args->output ? args->output : named_by_id;
    rf_stop_on_signals(); /* so that an interrupted download leaves no draft behind */
    bool ok = rf_store_get_file(store, key, path, (rf_transfer){.report = go_on}, err);
    if (ok)
        puts(path);
    return ok;
}

static bool run(const rf_args *args, rf_error *err) {
    const char *suffix = args->output ? strrchr(args->output, '.') : NULL;
    if (suffix && strcasecmp(suffix, ".png") == 0)
        return rf_fail(err, RF_INVALID,
                       "a farm makes MP4s, even of one frame: only render writes a PNG");
    rf_live *live = rf_live_open(&args->farm, err);
    rf_store *store = live ? rf_store_open(args->farm.store, err) : NULL;
    rf_job job = {0};
    bool ok = store && rf_lookup_job(live, store, args->operands.words[0], &job, err) &&
              check_done(&job, err) && download(args, store, &job, err);
    rf_job_free(&job);
    rf_store_close(store);
    rf_live_close(live);
    return ok;
}

static const rf_option options[] = {
    {RF_OPTION("output", TEXT, output), .letter = 'o', .value = "PATH", .flag_only = true,
     .help = "The MP4 to write, instead of <id>.mp4."},
    {0},
};

const rf_command rf_get_command = {
    .name = "get",
    .operands = "ID",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Download a finished job's MP4.",
    .example = "red-circle-left -o red.mp4",
    .options = (const rf_option *const[]){options, rf_redis_options, rf_store_options, NULL},
    .run = run,
};
