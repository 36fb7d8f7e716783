/* compile_driver TIER SET LAYOUT ONNX...: compiles the kernels of the real models' passes and
 * decodes, and of those ONNX networks, in each of their tilings. One compiles at a time, and its
 * name follows whatever the driver prints for it. The file LAYOUT stands in for what cannot run: it
 * has a subgroup size, and then the rf_fragment_samples that a probe would see. */
#include "base/files.h"
#include "bench/finishing.h"
#include "engine/gpu/device.h"
#include "engine/gpu/graph.h"
#include "engine/gpu/layout_probe.h"
#include "engine/gpu/pipelines.h"
#include "engine/gpu/tuner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const rf_pipeline *real_get(rf_pipelines *p, const rf_kernel *kernel,
                            rf_error *err) __asm__("__real_rf_pipelines_get");
const rf_pipeline *get(rf_pipelines *p, const rf_kernel *kernel,
                       rf_error *err) __asm__("__wrap_rf_pipelines_get");
bool prepare(rf_pipelines *p, const rf_kernel *kernel,
             rf_error *err) __asm__("__wrap_rf_pipelines_prepare");
bool choose(rf_tuner *t, rf_dispatch *dispatch, rf_stopwatch stopwatch,
            rf_error *err) __asm__("__wrap_rf_tuner_choose");
void download(rf_graph *g, void *to, rf_gpu_buffer from,
              uint64_t bytes) __asm__("__wrap_rf_graph_download");

bool real_find(int index, rf_physical *physical, rf_error *err) __asm__("__real_rf_physical_find");
bool find(int index, rf_physical *physical, rf_error *err) __asm__("__wrap_rf_physical_find");
bool real_probe(rf_device *d, const rf_kernel_set *set, const rf_shader *shader,
                rf_fragment_shape shape, rf_matrix_layout *layout, bool *found,
                rf_error *err) __asm__("__real_rf_layout_probe");
bool probe(rf_device *d, const rf_kernel_set *set, const rf_shader *shader, rf_fragment_shape shape,
           rf_matrix_layout *layout, bool *found, rf_error *err) __asm__("__wrap_rf_layout_probe");

static rf_device *device;
static struct {
    uint32_t lanes;
    rf_fragment_sample seen[RF_FRAGMENT_USES];
} * chip;

bool find(int index, rf_physical *physical, rf_error *err) {
    bool ok = real_find(index, physical, err);
    physical->info.subgroup_size = chip->lanes;
    return ok;
}

bool probe(rf_device *d, const rf_kernel_set *set, const rf_shader *shader, rf_fragment_shape shape,
           rf_matrix_layout *layout, bool *found, rf_error *err) {
    bool ok = real_probe(d, set, shader, shape, layout, found, err);
    *found = rf_matrix_layout_fit(chip->seen, layout);
    return ok;
}

const rf_pipeline *get(rf_pipelines *p, const rf_kernel *kernel, rf_error *err) {
    const rf_pipeline *pipeline = real_get(p, kernel, err);
    fprintf(stderr, "kernel %s of %u threads:", kernel->shader->name, kernel->threads);
    for (size_t i = 0; i < RF_KERNEL_CONSTANTS; i++)
        fprintf(stderr, " %u", kernel->constants[i]);
    fputc('\n', stderr);
    return pipeline;
}

bool prepare(rf_pipelines *p, const rf_kernel *kernel, rf_error *err) {
    return get(p, kernel, err) != NULL;
}

/* A real GPU may choose any of them. */
bool choose(rf_tuner *t, rf_dispatch *dispatch, rf_stopwatch stopwatch, rf_error *err) {
    (void)t, (void)stopwatch;
    rf_dispatch d = *dispatch;
    for (uint32_t n = 0; d.retile && n < RF_MAX_TILINGS && d.retile(&d, &device->target, n); n++)
        if (!get(device->pipelines, &d.kernel, err))
            return false;
    return true;
}

/* Where nothing executes, a result would be stale memory, which a decode may refuse. A single word
 * is a flag of damage. */
void download(rf_graph *g, void *to, rf_gpu_buffer from, uint64_t bytes) {
    (void)g, (void)from;
    if (to)
        memset(to, bytes > sizeof(uint32_t), bytes);
}

static bool run(rf_bench_kind kind, rf_workload w, rf_error *err) {
    return rf_measure(device, kind, w, &(rf_measurement){0}, err);
}

/* All blocks have the same kernels, and a video's size specializes none. */
static bool run_model(const char *name, rf_error *err) {
    const rf_wan_dims *real = rf_workload_model(name, err);
    if (!real)
        return false;
    rf_wan_dims dims = *real;
    dims.dit.blocks = 1;
    rf_workload w = {&dims, .settings = {.size = {64, 64}, .frames = 9}, .dtype = RF_DTYPE_BF16,
                     .prompt_tokens = 16};
    rf_workload fast = w;
    fast.fast = true;
    return run(RF_BENCH_PASS, w, err) &&
           (!device->target.int8_depth || run(RF_BENCH_PASS, fast, err)) &&
           run(RF_BENCH_DECODE, w, err);
}

int main(int argc, char **argv) {
    rf_error err;
    size_t bytes;
    chip = (void *)rf_file_read(argv[3], sizeof *chip, &bytes, &err);
    if (chip)
        device =
            rf_device_open(&(rf_device_request){.kernels = argv[1], .kernel_set = argv[2]}, &err);
    bool ok = device && run_model("1.3b", &err) && run_model("5b", &err) && run_model("14b", &err);
    rf_workload clip = {.settings = {.size = {64, 64}, .frames = 2}, .runs = 1};
    for (int i = 4; ok && i < argc; i++)
        ok = rf_measure_finishing(device, argv[i], &clip, &(rf_measurement){0}, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    rf_device_close(device);
    free(chip);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
