#include "base/alloc.h"
#include "base/files.h"
#include "engine/wan/dit.h"
#include "engine/wan/model.h"
#include "engine/wan/recipe.h"
#include "engine/wan/wan.h"

#include <string.h>

/* Loading into a dry graph asks the files for every tensor that a real run will, by the same code.
 */
static bool check_tensors(rf_wan_model *m, rf_error *err) {
    rf_graph *g = rf_graph_create_dry(RF_TIER_PLAIN, err);
    if (!g)
        return false;
    rf_tensor encoding;
    rf_umt5_encode(g, rf_network_source(&m->text), &m->dims.text, &(rf_tokens){.count = 1},
                   &encoding, 1);
    rf_dit *dit = rf_dit_load(g, rf_network_source(&m->dits[0]), &m->dims.dit, err);
    rf_vae *vae = rf_vae_load(g, rf_network_source(&m->vae), &m->dims.vae, &m->statistics, err);
    bool ok = dit && vae && rf_graph_run(g, (rf_watch){0}, err);
    free(vae);
    free(dit);
    rf_graph_destroy(g);
    return ok;
}

static bool check_variant(const rf_wan_model *m, rf_error *err) {
    /* diffusers' converter leaves this tensor behind, and nothing reads it. */
    const rf_weight *extra = rf_network_unused(&m->dits[0], "norm_added_q");
    return !extra || rf_fail(err, RF_INVALID,
                             "%s has %s, so it is a variant of Wan that this release cannot run",
                             extra->file, extra->name);
}

typedef struct {
    rf_model_info *info;
    const char *folder;
    size_t capacity;
} file_list;

/* Accepts a NULL path. */
static bool list_file(file_list *list, const char *path, rf_engine_stage reader, rf_error *err) {
    rf_model_info *info = list->info;
    if (!path)
        return true;
    if (!rf_grow(&info->files, &list->capacity, info->file_count + 1, sizeof *info->files, err))
        return false;
    rf_model_file *file = &info->files[info->file_count++];
    file->path = rf_strdup(path + strlen(list->folder) + 1, err);
    file->read_by[reader] = true;
    file->source = rf_strdup(path, err);
    return file->path && file->source;
}

static bool list_network(file_list *list, const rf_network *n, rf_engine_stage reader,
                         rf_error *err) {
    for (size_t i = 0; rf_weights_file(n->weights, i); i++)
        if (!list_file(list, rf_weights_file(n->weights, i), reader, err))
            return false;
    return list_file(list, n->config_path, reader, err);
}

static bool read_recipe(const rf_wan_model *m, rf_model_info *info, rf_error *err) {
    char *path = rf_format(err, "%s/recipe.json", m->folder);
    bool ok = path && rf_wan_recipe(&m->dims, basename(m->folder), rf_is_file(path) ? path : NULL,
                                    info, err);
    free(path);
    return ok;
}

static bool describe(const rf_wan_model *m, rf_model_info *info, rf_error *err) {
    *info = (rf_model_info){.family = rf_wan_family.name,
                            .experts = 1,
                            .dimensions = rf_wan_dims_write(&m->dims, err),
                            .side_multiple = rf_vae_side_stride(&m->dims.vae) * RF_DIT_PATCH,
                            .frame_multiple = RF_VAE_TIME_STRIDE};
    file_list list = {.info = info, .folder = m->folder};
    return info->dimensions && read_recipe(m, info, err) &&
           list_file(&list, m->tokenizer_path, RF_ENGINE_DENOISE, err) &&
           list_network(&list, &m->text, RF_ENGINE_DENOISE, err) &&
           list_network(&list, &m->dits[0], RF_ENGINE_DENOISE, err) &&
           list_network(&list, &m->vae, RF_ENGINE_DECODE, err);
}

bool rf_wan_inspect(const rf_model_paths *paths, rf_model_info *info, rf_error *err) {
    rf_wan_model m;
    *info = (rf_model_info){0};
    bool ok = rf_wan_model_locate(&m, paths, err) && rf_wan_model_open_denoiser(&m, err) &&
              rf_wan_model_open_decoder(&m, err) &&
              (rf_wan_dims_check(&m.dims, err) || rf_wrap(err, "%s", m.folder)) &&
              check_tensors(&m, err) && check_variant(&m, err) && describe(&m, info, err);
    rf_wan_model_close(&m);
    return ok;
}
