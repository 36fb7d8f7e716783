/* The stages of a job, in order, and their names in every stored or sent record. */
#ifndef RF_PROTO_STAGE_H
#define RF_PROTO_STAGE_H

#include <stdbool.h>

typedef enum { RF_STAGE_DENOISE, RF_STAGE_DECODE, RF_STAGES } rf_stage;

const char *rf_stage_name(rf_stage stage);
/* False if no stage has that name. Accepts NULL. */
bool rf_stage_parse(const char *name, rf_stage *stage);

#endif
