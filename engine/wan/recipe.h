/* The settings that a model is meant to be run with. */
#ifndef RF_ENGINE_WAN_RECIPE_H
#define RF_ENGINE_WAN_RECIPE_H

#include "engine/family.h"
#include "engine/wan/dimensions.h"

/* Sets info's recipe and least_pixels: Wan's official ones for a DiT of this size, overlaid with
 * the JSON file at `path` unless that is NULL. */
bool rf_wan_recipe(const rf_dit_dims *dit, const char *path, rf_model_info *info, rf_error *err);

#endif
