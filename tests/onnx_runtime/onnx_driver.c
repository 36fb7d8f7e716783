/* Runs ONNX models: onnx_driver WHERE FOLDER... WHERE is a tier, "reference", "dry" or "swizzled".
 * A folder has model.onnx, and for each input N.in, which is its rank, its sides (all int64) and
 * its f32 values. Each output becomes N.out, and each model a line of JSON. With no arguments, this
 * lists the operators that run. */
#include "base/alloc.h"
#include "base/files.h"
#include "engine/onnx/operators/table.h"
#include "engine/onnx/record.h"
#include "engine/onnx/reference.h"
#include "tests/support/bf16_device.h"

#include <cjson/cJSON.h>
#include <stdio.h>
#include <string.h>

enum { MAX_PORTS = 16 };

typedef struct {
    rf_onnx_model *model;
    rf_onnx_program *program;
    rf_onnx_shape shapes[MAX_PORTS];
    char *files[MAX_PORTS];
    const float *inputs[MAX_PORTS];
    float *outputs[MAX_PORTS];
    cJSON *said;
} run;

static size_t bytes_of(const rf_onnx_shape *shape) {
    return (size_t)rf_onnx_count(shape) * sizeof(float);
}

static bool read_inputs(run *r, const char *folder, rf_error *err) {
    for (size_t i = 0; i < rf_onnx_summarize(r->model)->input_count; i++) {
        size_t size;
        r->files[i] =
            rf_file_read(rf_path_format("%s/%zu.in", folder, i).text, SIZE_MAX / 2, &size, err);
        if (!r->files[i])
            return false;
        const int64_t *numbers = (const int64_t *)(void *)r->files[i];
        r->shapes[i].rank = (int)numbers[0];
        memcpy(r->shapes[i].dims, numbers + 1, (size_t)numbers[0] * sizeof *numbers);
        r->inputs[i] = (const float *)(const void *)(numbers + 1 + numbers[0]);
    }
    return true;
}

static void describe(const run *r) {
    static const char *const kinds[] = {"copy",      "resample",         "reduce",
                                        "lookup",    "grid sample",      "product",
                                        "attention", "window attention", "route"};
    const rf_onnx_report *report = rf_onnx_describe(r->program);
    cJSON_AddNumberToObject(r->said, "flop", report->flop);
    cJSON_AddNumberToObject(r->said, "halo", report->halo);
    cJSON_AddNumberToObject(r->said, "alignment", report->alignment);
    cJSON_AddStringToObject(r->said, "untileable", report->untileable ? report->untileable : "");
    cJSON *steps = cJSON_AddArrayToObject(r->said, "steps"),
          *shapes = cJSON_AddArrayToObject(r->said, "shapes");
    for (const rf_onnx_step *step = r->program->steps; step; step = step->next)
        if (step->result.storage->phase == RF_ONNX_RUN)
            cJSON_AddItemToArray(steps, cJSON_CreateString(kinds[step->kind]));
    for (size_t i = 0; i < r->program->output_count; i++) {
        cJSON *sides = cJSON_CreateArray();
        for (int n = 0; n < report->outputs[i].rank; n++)
            cJSON_AddItemToArray(sides, cJSON_CreateNumber((double)report->outputs[i].dims[n]));
        cJSON_AddItemToArray(shapes, sides);
    }
}

/* The weights load in a run of their own, as they would before a clip. */
static bool run_on(rf_graph *g, run *r, rf_error *err) {
    rf_gpu_buffer inputs[MAX_PORTS], outputs[MAX_PORTS];
    rf_graph_reset(g);
    if (!rf_graph_is_dry(g))
        rf_graph_guard(g);
    rf_onnx_weights *weights = rf_onnx_load(g, r->program);
    bool ok = rf_graph_run(g, (rf_watch){0}, err);
    for (size_t i = 0; i < r->program->input_count; i++) {
        size_t bytes = bytes_of(&r->shapes[i]);
        inputs[i] = rf_graph_buffer(g, bytes + !bytes);
        if (bytes)
            rf_graph_upload(g, inputs[i], r->inputs[i], bytes);
    }
    rf_onnx_record(g, r->program, weights, inputs, outputs);
    for (size_t i = 0; i < r->program->output_count; i++)
        if (r->program->outputs[i]->count)
            rf_graph_download(g, r->outputs[i], outputs[i],
                              bytes_of(&r->program->report.outputs[i]));
    ok = ok && rf_graph_run(g, (rf_watch){0}, err);
    cJSON_AddNumberToObject(r->said, "peak_bytes", (double)rf_graph_measure(g).peak_bytes);
    cJSON_AddNumberToObject(r->said, "kernel_flop", rf_graph_measure(g).flop);
    free(weights);
    return ok;
}

static bool run_model(rf_graph *g, run *r, const char *folder, rf_error *err) {
    r->model = rf_onnx_open(rf_path_join(folder, "model.onnx").text, err);
    if (!r->model || !read_inputs(r, folder, err))
        return false;
    r->program = rf_onnx_compile(r->model, r->shapes, err);
    if (!r->program)
        return false;
    describe(r);
    const rf_onnx_shape *shapes = r->program->report.outputs;
    bool is_dry = g && rf_graph_is_dry(g), ok = true;
    for (size_t i = 0; ok && !is_dry && i < r->program->output_count; i++) {
        r->outputs[i] = rf_calloc(bytes_of(&shapes[i]), 1, err);
        ok = r->outputs[i] != NULL;
    }
    ok = ok &&
         (g ? run_on(g, r, err) : rf_onnx_run_reference(r->program, r->inputs, r->outputs, err));
    for (size_t i = 0; ok && !is_dry && i < r->program->output_count; i++) {
        FILE *file = fopen(rf_path_format("%s/%zu.out", folder, i).text, "wb");
        if (!file)
            return rf_fail_errno(err, "write to", folder);
        fwrite(r->outputs[i], 1, bytes_of(&shapes[i]), file);
        fclose(file);
    }
    return ok;
}

static void run_and_say(rf_graph *g, const char *folder) {
    run r = {.said = cJSON_CreateObject()};
    rf_error err;
    if (!run_model(g, &r, folder, &err))
        cJSON_AddStringToObject(r.said, "error", err.message);
    char *line = cJSON_PrintUnformatted(r.said);
    puts(line);
    free(line);
    cJSON_Delete(r.said);
    for (size_t i = 0; i < MAX_PORTS; i++) {
        free(r.files[i]);
        free(r.outputs[i]);
    }
    rf_onnx_program_free(r.program);
    rf_onnx_close(r.model);
}

int main(int argc, char **argv) {
    if (argc == 1) {
        for (const rf_onnx_operator *row = rf_onnx_operators; row->name; row++)
            puts(row->name);
        return 0;
    }
    rf_error err = {0};
    rf_device *device = NULL;
    rf_graph *g = NULL;
    if (strcmp(argv[1], "dry") == 0) {
        rf_target last = rf_target_for(rf_kernel_set_find(NULL, &err));
        g = rf_graph_create_dry_for(&last, &err);
    } else if (strcmp(argv[1], "reference") != 0) {
        device = rf_test_device_open((rf_device_request){.kernels = argv[1]}, &err);
        g = device ? rf_graph_create(device, &err) : NULL;
    }
    bool ok = g || strcmp(argv[1], "reference") == 0;
    for (int i = 2; ok && i < argc; i++)
        run_and_say(g, argv[i]);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    rf_graph_destroy(g);
    rf_device_close(device);
    return !ok;
}
