#include "engine/wan/recipe.h"

#include "base/json.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { SMALL_MODEL_WIDTH = 1536, LEAST_PIXELS = 300000 };

#define SHARED_SETTINGS                                                                                                                          \
    "\"frames\": 81, \"fps\": 16, \"steps\": 50, \"sampler\": \"unipc\", \"negative_prompt\": \""                                                \
    "色调艳丽，过曝，静态，细节模糊不清，字幕，风格，作品，画作，画面，静止，整体发灰，最差质量，" \
    "低质量，JPEG压缩残留，丑陋的，残缺的，多余的手指，画得不好的手部，画得不好的脸部，畸形的，"      \
    "毁容的，形态畸形的肢体，手指融合，静止不动的画面，杂乱的背景，三条腿，背景人很多，倒着走\""

static const char small_recipe[] =
    "{\"size\": \"832x480\", \"cfg\": 6, \"shift\": 8, " SHARED_SETTINGS "}";
static const char large_recipe[] =
    "{\"size\": \"1280x720\", \"cfg\": 5, \"shift\": 5, " SHARED_SETTINGS "}";

static bool overlay(cJSON *recipe, const cJSON *changes, rf_error *err) {
    if (!cJSON_IsObject(changes))
        return rf_fail(err, RF_INVALID, "must hold one JSON object");
    const cJSON *change;
    cJSON_ArrayForEach(change, changes) {
        const cJSON *official = rf_json_get(recipe, change->string);
        if (!official)
            return rf_fail(err, RF_INVALID,
                           "\"%s\" is none of size, frames, fps, steps, cfg, shift, sampler and "
                           "negative_prompt",
                           change->string);
        if (cJSON_IsString(official) ? !cJSON_IsString(change) : !cJSON_IsNumber(change))
            return rf_fail(err, RF_INVALID, "%s must be a %s", change->string,
                           cJSON_IsString(official) ? "string" : "number");
        if (!cJSON_ReplaceItemInObjectCaseSensitive(recipe, change->string,
                                                    cJSON_Duplicate(change, true)))
            return rf_fail(err, RF_TRANSIENT, "out of host memory for a recipe");
    }
    return true;
}

static bool overlay_file(cJSON *recipe, const char *path, rf_error *err) {
    cJSON *changes = rf_json_read(path, RF_MIB, err);
    bool ok = changes && (overlay(recipe, changes, err) || rf_wrap(err, "%s", path));
    cJSON_Delete(changes);
    return ok;
}

/* A model that is meant for small frames does not degrade at them. */
static int least_pixels(const cJSON *recipe) {
    char *rest;
    double width = strtod(cJSON_GetStringValue(rf_json_get(recipe, "size")), &rest);
    double pixels = *rest ? width * strtod(rest + 1, NULL) : 0;
    return pixels > 0 && pixels < LEAST_PIXELS ? (int)pixels : LEAST_PIXELS;
}

bool rf_wan_recipe(const rf_dit_dims *dit, const char *path, rf_model_info *info, rf_error *err) {
    const char *official = dit->width <= SMALL_MODEL_WIDTH ? small_recipe : large_recipe;
    info->recipe = rf_json_parse(official, strlen(official), err);
    if (!info->recipe || (path && !overlay_file(info->recipe, path, err)))
        return false;
    info->least_pixels = least_pixels(info->recipe);
    return true;
}
