/* The core's jobs: all of them by id, and those that wait or are leased in order of urgency. */
#ifndef RF_SCHEDULER_BOOK_H
#define RF_SCHEDULER_BOOK_H

#include "proto/job.h"

/* A job, and what need not outlive the scheduler. */
typedef struct {
    rf_job job;
    int64_t due_ms;   /* when its lease ends, or when it may be tried again */
    int64_t beat;     /* the last one heard under its lease; 0 until the task is claimed */
    bool left_device; /* as its last report said */
    char shunned[RF_WORKER_ID_SIZE]; /* the worker that failed it last */
} rf_entry;

/* Sorted by priority, then later stages first, then order of admission. None of these may change
 * while an entry is in a line. Starts zeroed. */
typedef struct {
    rf_entry **entries;
    size_t count, capacity;
} rf_line;

/* Starts zeroed, and owns its entries. */
typedef struct {
    void *index;
    rf_line waiting, leased;
} rf_book;

/* Takes what `job` owns and zeroes it, even on failure. Its id is new. The entry is in no line. */
rf_entry *rf_book_add(rf_book *book, rf_job *job, rf_error *err);
/* NULL if there is none. */
rf_entry *rf_book_find(const rf_book *book, const char *id);
/* Frees an entry that is in no line. */
void rf_book_remove(rf_book *book, rf_entry *entry);
void rf_book_free(rf_book *book);

bool rf_line_insert(rf_line *line, rf_entry *entry, rf_error *err);
/* The entry is in the line. */
void rf_line_remove(rf_line *line, const rf_entry *entry);

#endif
