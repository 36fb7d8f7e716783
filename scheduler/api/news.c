#include "scheduler/api/news.h"

#include "base/alloc.h"
#include "base/text.h"
#include "scheduler/api/sighting.h"

#include <string.h>

enum { MAX_CHANGES = 500 };

/* Deletes the data. Printed JSON has no line break, so nothing in it can forge an event. */
static bool add_event(rf_buffer *out, const char *name, cJSON *data, rf_error *err) {
    char *json = cJSON_PrintUnformatted(data);
    char *text = json ? rf_format(err, "event: %s\ndata: %s\n\n", name, json) : NULL;
    bool ok = text ? rf_buffer_append(out, text, strlen(text), err)
                   : rf_fail(err, RF_TRANSIENT, "out of host memory for an event");
    free(text);
    free(json);
    cJSON_Delete(data);
    return ok;
}

static bool add_deletion(rf_buffer *out, const char *id, rf_error *err) {
    cJSON *data = cJSON_CreateObject();
    cJSON_AddStringToObject(data, "id", id);
    return add_event(out, "deleted", data, err);
}

static rf_progress_mark mark_of(const rf_task_report *report) {
    rf_progress_mark mark = {.phase = report->phase, .done = report->done};
    RF_TEXT_SET(mark.id, report->id);
    return mark;
}

static bool has_moved(const rf_progress_mark *before, const rf_progress_mark *now) {
    return !before || before->phase != now->phase || before->done != now->done;
}

static bool gather_one(rf_news *news, rf_buffer *out, rf_error *err) {
    rf_sighting s;
    bool ok = rf_sighting_take(news->api, news->id, &s, err);
    rf_progress_mark mark = mark_of(&s.report);
    if (ok && !*s.job.labels.id) {
        ok = rf_sighting_is_deleted(news->api, news->id, &news->has_ended, err) &&
             (!news->has_ended || add_deletion(out, news->id, err));
    } else if (ok && (!news->has_begun || s.job.sequence != news->revision ||
                      has_moved(&news->mark, &mark))) {
        ok = add_event(out, "job", rf_sighting_json(&s, err), err);
        news->revision = s.job.sequence;
        news->mark = mark;
        news->has_ended = rf_job_is_over(&s.job);
    }
    rf_sighting_free(&s);
    return ok;
}

static bool add_job(const rf_news *news, rf_live *live, const char *id, rf_buffer *out,
                    rf_error *err) {
    rf_sighting s;
    bool ok = rf_sighting_read(live, id, &s, err);
    if (ok && *s.job.labels.id && (!*news->batch || strcmp(s.job.labels.batch, news->batch) == 0))
        ok = add_event(out, "job", rf_sighting_json(&s, err), err);
    rf_sighting_free(&s);
    return ok;
}

static bool select_changes(rf_news *news, rf_index_page *changes, rf_error *err) {
    rf_index_query query = {.limit = MAX_CHANGES};
    RF_TEXT_SET(query.batch, news->batch);
    changes->entries = rf_calloc(MAX_CHANGES, sizeof *changes->entries, err);
    rf_index *index = changes->entries ? rf_indexer_lock(&news->api->indexer, err) : NULL;
    if (!index)
        return false;
    rf_index_select_changes(index, &query, news->revision, changes);
    news->revision = index->revision;
    rf_indexer_unlock(&news->api->indexer);
    return true;
}

static bool add_changes(const rf_news *news, rf_live *live, const rf_index_page *changes,
                        rf_buffer *out, rf_error *err) {
    if (!news->has_begun || changes->has_more)
        return add_event(out, "sync", cJSON_CreateObject(), err);
    bool ok = true;
    for (const rf_index_entry *e = changes->entries; ok && e < changes->entries + changes->count;
         e++)
        ok = e->deleted_ms ? add_deletion(out, e->id, err) : add_job(news, live, e->id, out, err);
    return ok;
}

static bool take_report(void *context, const char *record, rf_error *err) {
    rf_progress_marks *progress = context;
    rf_task_report report = {0};
    if (!rf_record_decode(&rf_task_report_format, record, strlen(record), &report, err))
        return err->kind == RF_INVALID;
    if (!rf_grow(&progress->marks, &progress->capacity, progress->count + 1,
                 sizeof *progress->marks, err))
        return false;
    progress->marks[progress->count++] = mark_of(&report);
    return true;
}

static int compare_marks(const void *a, const void *b) {
    return strcmp(((const rf_progress_mark *)a)->id, ((const rf_progress_mark *)b)->id);
}

static const rf_progress_mark *find_mark(const rf_progress_marks *progress,
                                         const rf_progress_mark *key) {
    return progress->count
               ? bsearch(key, progress->marks, progress->count, sizeof *key, compare_marks)
               : NULL;
}

/* Steps change no job's record, so only the workers' reports tell of them. */
static bool add_progress(rf_news *news, rf_live *live, rf_buffer *out, rf_error *err) {
    rf_progress_marks now = {0};
    bool ok = rf_live_each(live, RF_LIVE_REPORTS, take_report, &now, err);
    for (size_t i = 0; ok && i < now.count; i++)
        ok = !has_moved(find_mark(&news->progress, &now.marks[i]), &now.marks[i]) ||
             add_job(news, live, now.marks[i].id, out, err);
    if (now.count > 0)
        qsort(now.marks, now.count, sizeof *now.marks, compare_marks);
    free(news->progress.marks);
    news->progress = now;
    return ok;
}

static bool gather_many(rf_news *news, rf_buffer *out, rf_error *err) {
    rf_index_page changes = {0};
    rf_live *live =
        select_changes(news, &changes, err) ? rf_live_pool_borrow(&news->api->redis, err) : NULL;
    bool ok =
        live && add_changes(news, live, &changes, out, err) && add_progress(news, live, out, err);
    rf_live_pool_return(&news->api->redis, live);
    free(changes.entries);
    return ok;
}

bool rf_news_gather(rf_news *news, rf_buffer *out, rf_error *err) {
    bool ok = (*news->id ? gather_one : gather_many)(news, out, err);
    news->has_begun = true;
    return ok;
}

void rf_news_free(rf_news *news) {
    free(news->progress.marks);
}
