/* The UMT5 text encoder. */
#ifndef RF_ENGINE_WAN_UMT5_H
#define RF_ENGINE_WAN_UMT5_H

#include "engine/ops/loader.h"
#include "engine/wan/dimensions.h"

typedef struct {
    uint32_t ids[RF_WAN_TEXT_ROWS]; /* each below the vocabulary's size */
    uint32_t count;
} rf_tokens;

/* Records the encoding of each prompt: a row per token, then one of zeros that stands for all the
 * padding, if there is any. The weights pass through the device one block at a time. */
void rf_umt5_encode(rf_graph *g, rf_source source, const rf_umt5_dims *dims,
                    const rf_tokens *prompts, rf_tensor *encodings, size_t count);

#endif
