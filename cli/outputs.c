#include "cli/outputs.h"

#include "base/alloc.h"
#include "base/draft.h"
#include "base/files.h"
#include "base/numbers.h"

#include <libgen.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static bool check_writable(const char *path, rf_error *err) {
    if (rf_is_folder(path))
        return rf_fail(err, RF_INVALID, "%s is a folder", path);
    char *copy = rf_strdup(path, err);
    rf_draft trial = {0};
    bool ok = copy && rf_folder_make(dirname(copy), err) && rf_draft_open(&trial, path, err);
    rf_draft_close(&trial);
    free(copy);
    return ok;
}

bool rf_outputs_open_single(rf_outputs *outputs, const char *video, const char *latent_out,
                            rf_error *err) {
    const char *suffix = strrchr(video, '.');
    if (!suffix || strcasecmp(suffix, ".mp4") != 0)
        return rf_fail(err, RF_INVALID, "the output is \"%s\", must end in .mp4", video);
    if (latent_out && (!*latent_out || strcmp(latent_out, video) == 0))
        return rf_fail(err, RF_INVALID, "--latent-out needs a file of its own");
    *outputs = (rf_outputs){
        .video = rf_strdup(video, err),
        .latent = latent_out ? rf_strdup(latent_out, err) : rf_format(err, "%s.latent", video),
        .keeps_latent = latent_out != NULL,
    };
    return outputs->video && outputs->latent && check_writable(outputs->video, err) &&
           check_writable(outputs->latent, err);
}

bool rf_outputs_open_in(rf_outputs *outputs, const char *folder, const char *id, rf_error *err) {
    if (!*folder)
        return rf_fail(err, RF_INVALID, "the output folder's name is empty");
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    *outputs = (rf_outputs){
        .video = rf_format(err, "%s%s%s.mp4", folder, slash, id),
        .latent = rf_format(err, "%s%s%s.mp4.latent", folder, slash, id),
        .result = rf_format(err, "%s%s%s.result.json", folder, slash, id),
    };
    return outputs->video && outputs->latent && outputs->result &&
           check_writable(outputs->video, err);
}

void rf_outputs_close(rf_outputs *outputs) {
    free(outputs->video);
    free(outputs->latent);
    free(outputs->result);
    *outputs = (rf_outputs){0};
}

bool rf_outputs_find_done(const rf_outputs *outputs, const rf_job *job, bool any_seed,
                          rf_job *result) {
    if (!outputs->result || !rf_is_file(outputs->video))
        return false;
    *result = (rf_job){0};
    rf_error ignored; /* whatever is wrong with the result, rendering again mends it */
    size_t size;
    char *text = rf_file_read(outputs->result, RF_MIB, &size, &ignored);
    bool readable = text && rf_record_decode(&rf_result_format, text, size, result, &ignored);
    free(text);
    rf_settings wanted = job->settings;
    if (any_seed)
        wanted.seed = result->settings.seed;
    if (readable && result->state == RF_JOB_DONE &&
        rf_sha256_equal(&result->manifest, &job->manifest) &&
        rf_settings_equal(&result->settings, &wanted))
        return true;
    rf_job_free(result);
    return false;
}

void rf_outputs_drop_result(const rf_outputs *outputs) {
    if (outputs->result)
        unlink(outputs->result);
}

bool rf_outputs_save_result(const rf_outputs *outputs, const rf_job *job, rf_error *err) {
    if (!outputs->result)
        return true;
    char *text = rf_record_encode(&rf_result_format, job, err);
    bool ok = text && rf_file_write(outputs->result, text, strlen(text), err);
    free(text);
    return ok;
}

void rf_outputs_drop_latent(const rf_outputs *outputs) {
    if (outputs->latent && !outputs->keeps_latent)
        unlink(outputs->latent);
}
