/* A request's fields as flags. The request's own codec checks them, as it would in a file. */
#ifndef RF_CLI_REQUEST_FLAGS_H
#define RF_CLI_REQUEST_FLAGS_H

#include "cli/command.h"
#include "proto/request.h"

/* A video's own settings, those that a recipe has defaults for, and the labels that only a farm has
 * a use for. */
extern const rf_option rf_video_options[], rf_recipe_options[], rf_label_options[];

/* The flags that were given, as a request's members. The caller deletes the result. */
cJSON *rf_request_flags_json(const rf_args *args, rf_error *err);
/* The request that the flags alone spell. `prompt` stands in for a missing one, unless NULL. */
bool rf_request_from_flags(const rf_args *args, const char *prompt, rf_request *request,
                           rf_error *err);

#endif
