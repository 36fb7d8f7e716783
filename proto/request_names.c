#include "base/numbers.h"
#include "base/spelling.h"
#include "proto/request.h"

#include <string.h>

/* What other video tools call the fields. */
static const struct {
    const char *theirs, *ours;
} synonyms[] = {
    {"text", "prompt"},
    {"positive_prompt", "prompt"},
    {"description", "prompt"},
    {"negative", "negative_prompt"},
    {"neg_prompt", "negative_prompt"},
    {"width", "size"},
    {"height", "size"},
    {"resolution", "size"},
    {"num_frames", "frames"},
    {"frame_num", "frames"},
    {"length", "frames"},
    {"frame_rate", "fps"},
    {"num_inference_steps", "steps"},
    {"sample_steps", "steps"},
    {"guidance", "cfg"},
    {"guidance_scale", "cfg"},
    {"cfg_scale", "cfg"},
    {"guidance_scale_2", "cfg2"},
    {"flow_shift", "shift"},
    {"scheduler", "sampler"},
    {"input_reference", "image"},
    {"image_path", "image"},
    {"job_id", "id"},
};

const rf_field *rf_request_field(const char *name) {
    const rf_field *field = rf_fields_find(rf_asked_fields, name);
    return field ? field : rf_fields_find(rf_labels_fields, name);
}

typedef struct {
    const char *given, *nearest;
    int distance;
} search;

/* A slip changes about a third of a name at the most. */
static void consider(search *s, const char *spelling, const char *name) {
    int most = ((int)strlen(spelling) + 1) / 3;
    int distance = rf_spelling_distance(s->given, spelling, most);
    if (distance <= most && (!s->nearest || distance < s->distance)) {
        s->distance = distance;
        s->nearest = name;
    }
}

const char *rf_request_nearest_field(const char *name) {
    search s = {.given = name};
    for (const rf_field *field = rf_asked_fields; field->name; field++)
        consider(&s, field->name, field->name);
    for (const rf_field *field = rf_labels_fields; field->name; field++)
        consider(&s, field->name, field->name);
    for (size_t i = 0; i < RF_COUNT(synonyms); i++)
        consider(&s, synonyms[i].theirs, synonyms[i].ours);
    return s.nearest;
}
