/* The core's jobs: all of them by id, and those that are not over in a list. */
#ifndef RF_SCHEDULER_CORE_BOOK_H
#define RF_SCHEDULER_CORE_BOOK_H

#include "scheduler/core/timing.h"

#include <sys/queue.h>

/* A job, and what need not outlive the scheduler. */
typedef struct rf_entry {
    rf_job job;
    rf_ticket ticket;
    size_t place; /* among the open ones */
    enum { RF_ENTRY_APART, RF_ENTRY_QUEUED, RF_ENTRY_DELAYED, RF_ENTRY_LEASED } standing;
    TAILQ_ENTRY(rf_entry) siblings; /* that are delayed too, or leased to the same worker */
    int64_t due_ms;                 /* when its lease ends, or when it may be tried again */

    /* Of its lease. */
    struct rf_member *holder;
    int64_t beat;                  /* the last one heard; 0 until the task is claimed */
    bool has_fetched, left_device; /* as its last report said */
    int first_step;                /* of the newest checkpoint when it began */
    rf_timing timing;
} rf_entry;

typedef TAILQ_HEAD(rf_entry_list, rf_entry) rf_entry_list;

/* Starts zeroed, and owns its entries. */
typedef struct {
    void *index;
    rf_entry **open;
    size_t open_count, open_capacity;
} rf_book;

/* Takes what `job` owns and zeroes it, even on failure. Its id is new. */
rf_entry *rf_book_add(rf_book *book, rf_job *job, rf_error *err);
/* NULL if there is none. */
rf_entry *rf_book_find(const rf_book *book, const char *id);
/* Takes an open entry off the list, whose last one moves to its place. */
void rf_book_close(rf_book *book, const rf_entry *entry);
/* Frees an entry that stands apart. */
void rf_book_remove(rf_book *book, rf_entry *entry);
void rf_book_free(rf_book *book);

static inline rf_entry *rf_entry_of(rf_ticket *ticket) {
    return (rf_entry *)((char *)ticket - offsetof(rf_entry, ticket));
}

#endif
