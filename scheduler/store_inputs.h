/* The images and LoRAs of a farm's requests. None is ever a path on the machine that admits it. */
#ifndef RF_SCHEDULER_STORE_INPUTS_H
#define RF_SCHEDULER_STORE_INPUTS_H

#include "io/image.h"
#include "scheduler/admission.h"

/* Starts zeroed but for the store. */
typedef struct {
    rf_store *store;
    rf_image_facts last_image;
} rf_store_inputs;

/* The result borrows `inputs`. */
rf_inputs rf_inputs_in_store(rf_store_inputs *inputs);

#endif
