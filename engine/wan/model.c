#include "engine/wan/model.h"

#include "base/alloc.h"
#include "base/files.h"
#include "engine/text/clean.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *inside(const char *folder, const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

/* Resolves folders but not the file, which in a Hugging Face cache links to a nameless blob. */
static bool locate_by_dit(rf_wan_model *m, const char *path, rf_error *err) {
    char for_folder[PATH_MAX], for_name[PATH_MAX];
    snprintf(for_folder, sizeof for_folder, "%s", path);
    snprintf(for_name, sizeof for_name, "%s", path);
    m->folder = realpath(dirname(for_folder), NULL);
    if (!m->folder)
        return rf_fail_errno(err, "open", path);
    m->dit_path = rf_format(err, "%s/%s", m->folder, basename(for_name));
    char *last = strrchr(m->folder, '/');
    if (last && strcmp(last, "/transformer") == 0)
        *last = '\0';
    return m->dit_path != NULL;
}

static bool locate_by_folder(rf_wan_model *m, const char *path, rf_error *err) {
    char nested[PATH_MAX];
    m->folder = realpath(path, NULL);
    if (!m->folder)
        return rf_fail_errno(err, "open", path);
    bool has_own_folder = rf_is_folder(inside(m->folder, "transformer", nested));
    m->dit_path = rf_strdup(has_own_folder ? nested : m->folder, err);
    return m->dit_path != NULL;
}

bool rf_wan_model_locate(rf_wan_model *m, const rf_model_paths *paths, rf_error *err) {
    const char *path = paths->model;
    *m = (rf_wan_model){.dims.experts = 1};
    if (access(path, R_OK) != 0)
        return rf_fail_errno(err, "open the model", path);
    return rf_is_folder(path) ? locate_by_folder(m, path, err) : locate_by_dit(m, path, err);
}

static bool open_companion(const rf_wan_model *m, const char *name, rf_network *n, rf_error *err) {
    char path[PATH_MAX];
    if (!rf_is_folder(inside(m->folder, name, path)))
        return rf_fail(err, RF_INVALID,
                       "%s has no %s/; a model is a diffusers folder with transformer/, "
                       "text_encoder/, tokenizer/ and vae/",
                       m->folder, name);
    return rf_network_open(n, path, err);
}

static bool open_tokenizer(rf_wan_model *m, rf_error *err) {
    m->tokenizer_path = rf_format(err, "%s/tokenizer/tokenizer.json", m->folder);
    m->tokenizer = m->tokenizer_path ? rf_tokenizer_open(m->tokenizer_path, err) : NULL;
    return m->tokenizer != NULL;
}

static bool open_second_expert(rf_wan_model *m, rf_error *err) {
    char path[PATH_MAX];
    if (!rf_is_folder(inside(m->folder, "transformer_2", path)))
        return true;
    m->dims.experts = 2;
    return rf_network_open(&m->dits[1], path, err);
}

static bool open_clip(rf_wan_model *m, rf_error *err) {
    return !m->dims.dit.image_width || open_companion(m, "image_encoder", &m->clip, err);
}

bool rf_wan_model_open_denoiser(rf_wan_model *m, rf_error *err) {
    return open_companion(m, "text_encoder", &m->text, err) &&
           rf_umt5_measure(&m->text, &m->dims.text, err) &&
           rf_network_open(&m->dits[0], m->dit_path, err) &&
           rf_dit_measure(&m->dits[0], &m->dims.dit, err) && open_second_expert(m, err) &&
           open_clip(m, err) && open_tokenizer(m, err);
}

bool rf_wan_model_open_decoder(rf_wan_model *m, rf_error *err) {
    return open_companion(m, "vae", &m->vae, err) &&
           rf_vae_measure(&m->vae, &m->dims.vae, &m->statistics, err);
}

void rf_wan_model_close(rf_wan_model *m) {
    rf_network_close(&m->vae);
    rf_network_close(&m->clip);
    rf_network_close(&m->dits[1]);
    rf_network_close(&m->dits[0]);
    rf_network_close(&m->text);
    rf_tokenizer_close(m->tokenizer);
    free(m->tokenizer_path);
    free(m->dit_path);
    free(m->folder);
}

bool rf_wan_model_tokenize(const rf_wan_model *m, const char *prompt, rf_tokens *tokens,
                           rf_error *err) {
    char *clean = rf_prompt_clean(prompt, err);
    size_t count = 0;
    bool ok = clean &&
              rf_tokenizer_encode(m->tokenizer, clean, tokens->ids, RF_WAN_TEXT_ROWS, &count, err);
    free(clean);
    tokens->count = (uint32_t)count;
    for (size_t i = 0; ok && i < count; i++)
        if (tokens->ids[i] >= m->dims.text.vocabulary)
            ok = rf_fail(err, RF_INVALID, "%s gave token %u, and the text encoder knows only %u",
                         m->tokenizer_path, tokens->ids[i], m->dims.text.vocabulary);
    return ok;
}
