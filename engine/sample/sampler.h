/* Steps a latent from noise to video, on the device. */
#ifndef RF_ENGINE_SAMPLE_SAMPLER_H
#define RF_ENGINE_SAMPLE_SAMPLER_H

#include "engine/ops/tensor.h"
#include "engine/sample/schedule.h"

/* The sampler keeps its tensors in the graph from one run to the next. */
typedef struct {
    rf_schedule schedule;
    int step;    /* the next one */
    rf_tensor x; /* what the network is to see next; after the last step, the result */
    /* UniPC's memory: the latent that the last step left from, and its last two estimates of the
     * clean one, newest first. */
    rf_tensor departure, estimates[2];
} rf_sampler;

rf_sampler rf_sampler_start(rf_graph *g, rf_schedule schedule, rf_tensor noise);
/* `velocity` is the network's answer for s->x. */
void rf_sampler_advance(rf_graph *g, rf_sampler *s, rf_tensor velocity);

#endif
