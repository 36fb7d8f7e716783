#include "engine/model/session.h"

#include "engine/gpu/memory.h"
#include "engine/gpu/weight_cache.h"

enum { MAX_MODELS = 16 };

typedef struct {
    const rf_stage_type *stage;
    rf_open_model files;
    uint64_t last_use;
} known_model;

struct rf_session {
    rf_device *device;
    rf_graph *graph; /* NULL until a stage asks for it */
    const rf_stage_type *running;
    uint64_t peak_bytes;
    known_model models[MAX_MODELS];
    uint64_t uses;
    rf_prompt_cache prompts;
};

rf_session *rf_session_open(rf_device *device, rf_error *err) {
    rf_session *s = rf_calloc(1, sizeof *s, err);
    if (s)
        s->device = device;
    return s;
}

void rf_session_close(rf_session *s) {
    if (!s)
        return;
    rf_graph_destroy(s->graph);
    for (size_t i = 0; i < MAX_MODELS; i++)
        rf_open_model_free(&s->models[i].files);
    rf_prompt_cache_free(&s->prompts);
    free(s);
}

bool rf_session_run(rf_session *s, const rf_stage_type *stage, const rf_stage_call *call,
                    rf_error *err) {
    bool makes_latent = stage->output == RF_ARTIFACT_LATENT;
    if (makes_latent)
        *call->output = (rf_latent){0};
    s->running = stage;
    bool ok = stage->run(s, call, err);
    s->peak_bytes = 0;
    if (s->graph) {
        rf_device_save_pipelines(s->device);
        s->peak_bytes = rf_graph_measure(s->graph).peak_bytes;
        rf_graph_reset(s->graph);
    }
    if (!ok && makes_latent) {
        free(call->output->values);
        call->output->values = NULL;
    }
    return ok;
}

uint64_t rf_session_peak_bytes(const rf_session *s) {
    return s->peak_bytes;
}

/* MAX_MODELS if there is none. */
static size_t find_model(const rf_session *s, const rf_stage_type *stage,
                         const rf_model_paths *paths) {
    size_t i = 0;
    while (i < MAX_MODELS &&
           !(s->models[i].stage == stage && rf_open_model_is_for(&s->models[i].files, paths)))
        i++;
    return i;
}

bool rf_session_holds(const rf_session *s, const rf_stage_type *stage,
                      const rf_model_paths *paths) {
    size_t found = find_model(s, stage, paths);
    if (!s->graph || found == MAX_MODELS)
        return false;
    const rf_open_model *files = &s->models[found].files;
    for (size_t i = 0; i < files->main_count; i++)
        if (!rf_weight_cache_holds(s->graph, &files->main_networks[i]))
            return false;
    return rf_open_model_is_current(files);
}

rf_graph *rf_session_graph(rf_session *s, rf_error *err) {
    if (!s->graph)
        s->graph = rf_graph_create(s->device, err);
    return s->graph;
}

static known_model *least_recent_model(rf_session *s) {
    known_model *oldest = s->models;
    for (known_model *m = s->models; m < s->models + MAX_MODELS; m++)
        if (m->last_use < oldest->last_use)
            oldest = m;
    return oldest;
}

/* Only a stage type's latest model stays open, since a deleted file keeps its disk space for as
 * long as it is mapped. */
void *rf_session_model(rf_session *s, const rf_model_opener *opener, const rf_stage_call *call,
                       uint32_t variant, rf_error *err) {
    size_t found = find_model(s, s->running, call->paths);
    known_model *model = found < MAX_MODELS ? &s->models[found] : least_recent_model(s);
    for (known_model *m = s->models; m < s->models + MAX_MODELS; m++)
        if (m != model && m->stage == s->running)
            rf_open_model_close(&m->files);
    if (found == MAX_MODELS)
        rf_open_model_free(&model->files);
    else
        rf_memory_expect_repeats(s->device);
    model->stage = s->running;
    model->last_use = ++s->uses;
    if (!rf_open_model_open(&model->files, opener, call, variant, err))
        return NULL;
    for (size_t i = 0; s->graph && i < model->files.main_count; i++)
        rf_weight_cache_touch(s->graph, &model->files.main_networks[i]);
    return model->files.model;
}

rf_prompt_cache *rf_session_prompts(rf_session *s) {
    return &s->prompts;
}
