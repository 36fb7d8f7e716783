/* What a user asks for. Unlike other records it is strict: an unknown field is a typo. */
#ifndef RF_PROTO_REQUEST_H
#define RF_PROTO_REQUEST_H

#include "base/sha256.h"
#include "proto/manifest.h"
#include "proto/settings.h"

enum { RF_REQUEST_VERSION = 1, RF_REQUEST_MAX_BYTES = 256 << 10 };
enum { RF_ID_SIZE = 129, RF_LABEL_SIZE = 65, RF_WARNING_SIZE = 256 };

/* What a request says about its job rather than its video. Texts are "" if absent. */
typedef struct {
    char id[RF_ID_SIZE];
    char model[RF_ID_SIZE];
    char tenant[RF_LABEL_SIZE], batch[RF_LABEL_SIZE];
    int priority; /* higher is more urgent */
} rf_labels;

extern const rf_field rf_labels_fields[];

typedef struct {
    rf_labels labels;
    cJSON *fields;    /* all that was given but the id, each in its one spelling */
    rf_sha256 digest; /* of `fields`: the same for the same request, however it was written */
} rf_request;

/* `defaults`, which may be NULL, supplies fields that the text lacks. On failure nothing is left
 * to free, and request->labels.id holds the id if that much could be read. */
bool rf_request_parse(const char *text, size_t size, const cJSON *defaults, rf_request *request,
                      rf_error *err);
/* The caller frees the text. */
char *rf_request_encode(const rf_request *request, rf_error *err);
void rf_request_free(rf_request *request);

/* Fills in what the request leaves open from the model's recipe and `drawn_seed`, and snaps sizes
 * to the model's grid. `warning` says what was snapped and what will look poor, or is "". The
 * caller frees the settings; nothing is left on failure. */
bool rf_request_settle(const rf_request *request, const rf_manifest *model, uint64_t drawn_seed,
                       rf_settings *settings, char warning[RF_WARNING_SIZE], rf_error *err);

#endif
