/* The files that `render` writes for one job. */
#ifndef RF_CLI_OUTPUTS_H
#define RF_CLI_OUTPUTS_H

#include "cli/command.h"
#include "proto/job.h"

/* Starts zeroed. */
typedef struct {
    char *video, *latent;
    char *result;  /* of a batch's job; NULL for a single video */
    bool is_still; /* then `video` is a PNG */
    bool keeps_latent;
} rf_outputs;

/* Both make the folders, and check that they can be written to before any time is spent. The
 * caller closes the outputs even on failure. */
bool rf_outputs_open_single(rf_outputs *outputs, const char *video, const char *latent_out,
                            const rf_settings *settings, rf_error *err);
bool rf_outputs_open_in(rf_outputs *outputs, const char *folder, const char *id, rf_error *err);
void rf_outputs_close(rf_outputs *outputs);

/* Whether an earlier run made the very video that `job` asks for: then the caller frees `result`.
 * `any_seed` is for a job whose seed was drawn. */
bool rf_outputs_find_done(const rf_outputs *outputs, const rf_job *job, bool any_seed,
                          rf_job *result);
/* Call before the video is replaced, so that no result ever describes another video. */
void rf_outputs_drop_result(const rf_outputs *outputs);
bool rf_outputs_save_result(const rf_outputs *outputs, const rf_job *job, rf_error *err);
/* Unless the user asked for it. */
void rf_outputs_drop_latent(const rf_outputs *outputs);

#endif
