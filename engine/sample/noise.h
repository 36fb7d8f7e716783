/* Normal noise, as torch.randn draws it from a CPU generator. */
#ifndef RF_ENGINE_SAMPLE_NOISE_H
#define RF_ENGINE_SAMPLE_NOISE_H

#include <stddef.h>
#include <stdint.h>

/* Like torch, uses the seed's low 32 bits. `count` is at least 16. */
void rf_noise_fill(float *values, size_t count, uint64_t seed);

#endif
