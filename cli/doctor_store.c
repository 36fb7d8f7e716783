/* Checks that the store lets only the first of two writers create an object. */
#include "base/entropy.h"
#include "cli/doctor.h"
#include "io/store.h"

#include <inttypes.h>

static bool create_twice(rf_store *store, const char *key, bool *only_first_won, rf_error *err) {
    bool first, second;
    rf_store_listing listing = {0};
    bool ok = rf_store_create(store, key, "text/plain", "1", 1, &first, err) &&
              rf_store_create(store, key, "text/plain", "2", 1, &second, err) &&
              rf_store_list(store, key, &listing, err);
    *only_first_won = ok && first && !second;
    rf_store_listing_free(&listing);
    return ok;
}

static bool try_store(rf_store *store, bool *only_first_won, rf_error *err) {
    uint64_t bits;
    if (!rf_entropy(&bits, err))
        return false;
    char key[32];
    snprintf(key, sizeof key, "doctor-%016" PRIx64, bits);
    bool ok = create_twice(store, key, only_first_won, err);
    if (!ok && err->kind == RF_TRANSIENT) /* a delete would only wait as long again */
        return false;
    rf_error later;
    return rf_store_delete(store, key, ok ? err : &later) && ok;
}

void rf_doctor_store(const rf_args *args, rf_doctor_report *report) {
    rf_error err;
    bool only_first_won;
    rf_store *store = rf_store_open(args->farm.store, &err);
    if (!store || !try_store(store, &only_first_won, &err))
        rf_doctor_note(report, RF_CHECK_FAILED,
                       "Check --store, the AWS_* variables, and that these credentials may put, "
                       "get, list and delete (docs/security.md).",
                       "%s", err.message);
    else if (!only_first_won)
        rf_doctor_note(report, RF_CHECK_FAILED,
                       "Use a server that honours If-None-Match: * on PUT, as AWS S3 and MinIO do, "
                       "and no proxy that drops the header.",
                       "a conditional PUT replaced an object, so a job could get two results");
    else
        rf_doctor_note(report, RF_CHECK_OK, NULL,
                       "put, get, list and delete work, and a conditional PUT replaces nothing");
    rf_store_close(store);
}
