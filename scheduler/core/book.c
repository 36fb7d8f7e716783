#include "scheduler/core/book.h"

#include "base/alloc.h"

#include <assert.h>
#include <search.h>
#include <string.h>

static_assert(offsetof(rf_entry, job.labels.id) == 0, "an entry is its own key in the index");

static int compare_ids(const void *a, const void *b) {
    return strcmp(a, b);
}

static void free_entry(void *entry) {
    rf_job_free(&((rf_entry *)entry)->job);
    free(entry);
}

rf_entry *rf_book_add(rf_book *book, rf_job *job, rf_error *err) {
    rf_entry *entry = rf_calloc(1, sizeof *entry, err);
    if (entry)
        entry->job = *job;
    if (!entry || !tsearch(entry, &book->index, compare_ids)) {
        rf_fail(err, RF_TRANSIENT, "out of host memory for job %s", job->labels.id);
        rf_job_free(job);
        free(entry);
        entry = NULL;
    }
    *job = (rf_job){0};
    return entry;
}

rf_entry *rf_book_find(const rf_book *book, const char *id) {
    rf_entry **node = tfind(id, &book->index, compare_ids);
    return node ? *node : NULL;
}

void rf_book_remove(rf_book *book, rf_entry *entry) {
    tdelete(entry, &book->index, compare_ids);
    free_entry(entry);
}

void rf_book_free(rf_book *book) {
    tdestroy(book->index, free_entry);
    free(book->waiting.entries);
    free(book->leased.entries);
    *book = (rf_book){0};
}

static bool goes_before(const rf_job *a, const rf_job *b) {
    if (a->labels.priority != b->labels.priority)
        return a->labels.priority > b->labels.priority;
    if (a->stage != b->stage)
        return a->stage > b->stage; /* finish videos before starting more */
    if (a->order != b->order)
        return a->order < b->order;
    return strcmp(a->labels.id, b->labels.id) < 0;
}

static size_t position(const rf_line *line, const rf_entry *entry) {
    size_t low = 0, high = line->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (goes_before(&line->entries[middle]->job, &entry->job))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool rf_line_insert(rf_line *line, rf_entry *entry, rf_error *err) {
    if (!rf_grow(&line->entries, &line->capacity, line->count + 1, sizeof(rf_entry *), err))
        return false;
    size_t at = position(line, entry);
    memmove(line->entries + at + 1, line->entries + at, (line->count++ - at) * sizeof(rf_entry *));
    line->entries[at] = entry;
    return true;
}

void rf_line_remove(rf_line *line, const rf_entry *entry) {
    size_t at = position(line, entry);
    assert(at < line->count && line->entries[at] == entry);
    memmove(line->entries + at, line->entries + at + 1, (--line->count - at) * sizeof(rf_entry *));
}
