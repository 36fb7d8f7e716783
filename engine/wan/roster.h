/* Tells from a file's tensors which of Wan's networks it is, and lists them by standard name. */
#ifndef RF_ENGINE_WAN_ROSTER_H
#define RF_ENGINE_WAN_ROSTER_H

#include "engine/weights/weights.h"

typedef enum {
    RF_NETWORK_OTHER,
    RF_NETWORK_DIT,
    RF_NETWORK_TEXT,
    RF_NETWORK_VAE,
    RF_NETWORK_CLIP,
    RF_NETWORK_KINDS
} rf_network_kind;

typedef struct {
    char *name;       /* the standard one */
    rf_weight weight; /* has the file's name for it, and the standard shape */
    bool used;
} rf_roster_entry;

typedef struct {
    rf_network_kind kind;
    rf_roster_entry *entries; /* in order of name; the scales of fp8 weights are not among them */
    size_t count, capacity;
} rf_roster;

/* Borrows the weights for the roster's life. Free it even after a failure. */
bool rf_roster_make(rf_roster *roster, const rf_weights *weights, rf_error *err);
/* NULL if absent. */
rf_roster_entry *rf_roster_find(const rf_roster *roster, const char *name);
void rf_roster_free(rf_roster *roster);

#endif
