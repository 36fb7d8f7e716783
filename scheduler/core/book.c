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
    if (!entry ||
        !rf_grow(&book->open, &book->open_capacity, book->open_count + 1, sizeof(rf_entry *),
                 err) ||
        !tsearch(entry, &book->index, compare_ids)) {
        rf_fail(err, RF_TRANSIENT, "out of host memory for job %s", job->labels.id);
        rf_job_free(job);
        free(entry);
        entry = NULL;
    } else if (!rf_job_is_over(job)) {
        entry->place = book->open_count++;
        book->open[entry->place] = entry;
    }
    *job = (rf_job){0};
    return entry;
}

rf_entry *rf_book_find(const rf_book *book, const char *id) {
    rf_entry **node = tfind(id, &book->index, compare_ids);
    return node ? *node : NULL;
}

void rf_book_close(rf_book *book, const rf_entry *entry) {
    rf_entry *last = book->open[--book->open_count];
    last->place = entry->place;
    book->open[last->place] = last;
}

void rf_book_remove(rf_book *book, rf_entry *entry) {
    if (!rf_job_is_over(&entry->job))
        rf_book_close(book, entry);
    tdelete(entry, &book->index, compare_ids);
    free_entry(entry);
}

void rf_book_free(rf_book *book) {
    tdestroy(book->index, free_entry);
    free(book->open);
    *book = (rf_book){0};
}
