#include "scheduler/core/queue.h"

#include "base/alloc.h"

#include <assert.h>
#include <math.h>

rf_line *rf_queue_line_of(const rf_queue *queue, const rf_ticket *ticket) {
    for (size_t i = 0; i < queue->count; i++) {
        rf_line *line = &queue->lines[i];
        if (line->kind == ticket->kinds[ticket->stage] && line->tenant == ticket->tenant &&
            line->priority == ticket->priority && line->shunned == ticket->shunned)
            return line;
    }
    return NULL;
}

static void put(rf_line *line, size_t slot, rf_ticket *ticket) {
    line->tickets[slot] = ticket;
    ticket->slot = slot;
}

/* Fills the hole at `slot` with the ticket, wherever the heap's order then takes it. */
static void sift(rf_line *line, size_t slot, rf_ticket *ticket) {
    rf_ticket **heap = line->tickets;
    for (; slot > 0 && ticket->order < heap[(slot - 1) / 2]->order; slot = (slot - 1) / 2)
        put(line, slot, heap[(slot - 1) / 2]);
    for (size_t child; (child = 2 * slot + 1) < line->count; slot = child) {
        child += child + 1 < line->count && heap[child + 1]->order < heap[child]->order;
        if (ticket->order <= heap[child]->order)
            break;
        put(line, slot, heap[child]);
    }
    put(line, slot, ticket);
    line->order = heap[0]->order;
}

rf_line *rf_queue_insert(rf_queue *queue, rf_ticket *ticket, double now, rf_error *err) {
    rf_line *line = rf_queue_line_of(queue, ticket);
    if (!line) {
        if (!rf_grow(&queue->lines, &queue->capacity, queue->count + 1, sizeof *line, err))
            return NULL;
        line = &queue->lines[queue->count];
        *line = (rf_line){ticket->kinds[ticket->stage],
                          ticket->tenant,
                          ticket->priority,
                          ticket->shunned,
                          .moved_at = now,
                          .outranked_since = INFINITY};
    }
    if (!rf_grow(&line->tickets, &line->capacity, line->count + 1, sizeof(rf_ticket *), err))
        return NULL;
    queue->count += line->count == 0;
    sift(line, line->count++, ticket);
    return line;
}

void rf_queue_remove(rf_queue *queue, const rf_ticket *ticket) {
    rf_line *line = rf_queue_line_of(queue, ticket);
    assert(line && line->tickets[ticket->slot] == ticket);
    if (--line->count == 0) {
        free(line->tickets);
        *line = queue->lines[--queue->count];
    } else if (ticket->slot < line->count) {
        sift(line, ticket->slot, line->tickets[line->count]);
    }
}

void rf_queue_free(rf_queue *queue) {
    for (size_t i = 0; i < queue->count; i++)
        free(queue->lines[i].tickets);
    free(queue->lines);
    *queue = (rf_queue){0};
}
