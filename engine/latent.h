/* A latent on disk: a safetensors file with one f32 tensor, "latent", of shape [C,T,H,W]. */
#ifndef RF_ENGINE_LATENT_H
#define RF_ENGINE_LATENT_H

#include "engine/family.h"

size_t rf_latent_count(const rf_latent *latent);
/* The file appears whole or not at all. */
bool rf_latent_save(const rf_latent *latent, const char *path, rf_error *err);
/* The caller frees latent->values. */
bool rf_latent_load(const char *path, rf_latent *latent, rf_error *err);

#endif
