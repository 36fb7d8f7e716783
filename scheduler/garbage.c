#include "scheduler/garbage.h"

/* While the job is open, a result that names the video may yet turn up, from before a loss of
 * Redis. One that is older than the job is that of a forgotten job with the same id. */
static bool is_stray_video(const rf_store_entry *entry, const rf_job *job) {
    return rf_job_is_over(job) && entry->written_ms >= job->created_ms;
}

bool rf_is_garbage(const rf_store_entry *entry, const rf_owner *owner) {
    rf_job_file file = rf_job_file_of(entry->key);
    if (file.kind == RF_FILE_FOREIGN)
        return false;
    if (file.kind == RF_FILE_RESULT)
        return owner->tombstone && file.generation <= owner->tombstone->generation;
    if (owner->job && rf_job_needs_key(owner->job, entry->key))
        return false;
    if (owner->tombstone)
        return true;
    if (owner->job)
        return file.kind != RF_FILE_VIDEO || is_stray_video(entry, owner->job);
    return entry->written_ms < owner->abandoned_ms &&
           (file.kind != RF_FILE_VIDEO || !owner->has_result);
}
