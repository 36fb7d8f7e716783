#include "scheduler/core/shares.h"

#include "base/alloc.h"

#include <math.h>

/* Use fades to 1/e in this time: long beside a task, and short beside a day. */
static const double memory_seconds = 4 * 3600;
/* Running tasks are counted this far ahead, or the tenant that is behind would take every worker
 * that comes free, and then be far ahead. */
static const double foresight_seconds = 600;

bool rf_shares_enrol(rf_shares *shares, rf_key name, double weight, size_t *index, rf_error *err) {
    for (*index = 0; *index < shares->count; ++*index)
        if (shares->tenants[*index].name == name)
            return true;
    if (!rf_grow(&shares->tenants, &shares->capacity, shares->count + 1, sizeof(rf_tenant), err))
        return false;
    shares->tenants[shares->count++] = (rf_tenant){.name = name, .weight = weight};
    return true;
}

void rf_shares_charge(rf_shares *shares, double now) {
    if (now <= shares->charged_until)
        return;
    double faded = -expm1((shares->charged_until - now) / memory_seconds);
    for (rf_tenant *t = shares->tenants; t < shares->tenants + shares->count; t++)
        t->used += ((double)t->running * memory_seconds - t->used) * faded;
    shares->charged_until = now;
}

double rf_tenant_standing(const rf_tenant *tenant) {
    return (tenant->used + ((double)tenant->running + 0.5) * foresight_seconds) / tenant->weight;
}
