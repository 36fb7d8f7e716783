#include "proto/settings.h"

#include <string.h>

enum { MAX_PROMPT_BYTES = 16384 };

const char *const rf_sampling_names[] = {"unipc", "euler", NULL};
static const char *const precision_names[] = {"reference", NULL};

const rf_field rf_settings_fields[] = {
    {RF_FIELD(STRING, rf_settings, prompt), .range = {1, MAX_PROMPT_BYTES}},
    {RF_FIELD(STRING, rf_settings, negative_prompt), .range = {0, MAX_PROMPT_BYTES}},
    {RF_FIELD(SIZE, rf_settings, size), .range = {16, 4096}},
    {RF_FIELD(INT, rf_settings, frames), .range = {1, 1025}},
    {RF_FIELD(REAL, rf_settings, fps), .range = {1, 120}},
    {RF_FIELD(INT, rf_settings, steps), .range = {1, 1000}},
    {RF_FIELD(REAL, rf_settings, cfg), .range = {0, 50}},
    {RF_FIELD(REAL, rf_settings, shift), .range = {0.1, 100}},
    {RF_FIELD(CHOICE, rf_settings, sampler), .choices = rf_sampling_names},
    {RF_FIELD(SEED, rf_settings, seed)},
    {RF_FIELD(CHOICE, rf_settings, precision), .choices = precision_names},
    {0},
};

bool rf_settings_equal(const rf_settings *a, const rf_settings *b) {
    return strcmp(a->prompt, b->prompt) == 0 &&
           strcmp(a->negative_prompt, b->negative_prompt) == 0 && a->size.width == b->size.width &&
           a->size.height == b->size.height && a->frames == b->frames && a->fps == b->fps &&
           a->steps == b->steps && a->cfg == b->cfg && a->shift == b->shift &&
           a->sampler == b->sampler && a->seed == b->seed && a->precision == b->precision;
}

void rf_settings_free(rf_settings *settings) {
    rf_fields_free(rf_settings_fields, settings);
}
