#include "cli/worker_list.h"

#include "base/log.h"
#include "base/text.h"

#include <string.h>

bool rf_worker_answers_to(const rf_worker_report *worker, const char *name) {
    size_t length = strlen(name);
    return strncmp(worker->id, name, length) == 0 &&
           (!worker->id[length] || strrchr(worker->id, '-') == worker->id + length);
}

bool rf_worker_is_drained(const rf_listed_worker *worker) {
    return worker->is_to_drain && worker->report.draining && worker->report.tasks == 0;
}

static bool is_named(const void *item, const void *which) {
    const rf_worker_report *worker = item;
    const rf_operands *names = which;
    bool named = names->count == 0;
    for (int i = 0; i < names->count; i++)
        named |= rf_worker_answers_to(worker, names->words[i]);
    return named && !worker->leaving;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(((const rf_worker_report *)a)->id, ((const rf_worker_report *)b)->id);
}

bool rf_worker_list_read(rf_live *live, const rf_operands *names, rf_listing *workers,
                         rf_error *err) {
    static const rf_listing_kind kind = {RF_LIVE_WORKERS, &rf_worker_report_format,
                                         sizeof(rf_listed_worker), compare_ids,
                                         .is_wanted = is_named};
    bool ok = rf_listing_read(live, &kind, names, workers, err);
    rf_listed_worker *items = workers->items;
    for (size_t i = 0; ok && i < workers->count; i++)
        ok = rf_live_get_drain(live, items[i].report.id, &items[i].is_to_drain, err);
    return ok;
}

static const char *state_of(const rf_listed_worker *worker) {
    if (worker->is_to_drain)
        return rf_worker_is_drained(worker) ? "drained" : "draining";
    if (*worker->report.quarantine)
        return "quarantined";
    return worker->report.tasks > 0 ? "busy" : "idle";
}

static void print_table(const rf_listed_worker *workers, size_t count) {
    printf("%-24s %-12s %-11s %-8s %10s %15s  %s\n", "ID", "POOL", "STATE", "KERNELS", "MEMORY",
           "TFLOP/S", "DEVICE");
    for (size_t i = 0; i < count; i++) {
        const rf_worker_report *w = &workers[i].report;
        char speeds[48];
        snprintf(speeds, sizeof speeds, "%.3g/%.3g", w->tflops[RF_STAGE_DENOISE],
                 w->tflops[RF_STAGE_DECODE]);
        printf("%-24s %-12s %-11s %-8s %10s %15s  %s\n", w->id, rf_worker_pool(w),
               state_of(&workers[i]), rf_kernels_names[w->kernels], rf_bytes(w->budget_bytes).text,
               speeds, w->device);
    }
    for (size_t i = 0; i < count; i++)
        if (*workers[i].report.quarantine)
            rf_log(RF_LOG_WARNING, "%s is quarantined: %s", workers[i].report.id,
                   workers[i].report.quarantine);
}

bool rf_worker_list_print(const rf_listing *workers, bool as_json, rf_error *err) {
    const rf_listed_worker *items = workers->items;
    if (!as_json) {
        print_table(items, workers->count);
        return true;
    }
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; array && i < workers->count; i++) {
        cJSON *object = rf_record_json(&rf_worker_report_format, &items[i].report, err);
        cJSON_AddStringToObject(object, "state", state_of(&items[i]));
        cJSON_AddItemToArray(array, object);
    }
    return rf_print_json(array, err);
}
