/* reelfarm-bench: times the engine alone. */
#include "base/log.h"
#include "base/numbers.h"
#include "base/options.h"
#include "bench/finishing.h"
#include "bench/whole_image.h"
#include "engine/ops/dequantize.h"
#include "engine/ops/self_test.h"

#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

typedef struct {
    rf_device_request device;
    const char *model, *size, *weights;
    rf_workload workload;
    double vram_gib, host_gib;
    bool portable, json, help;
} settings;

#define AT(member) .offset = offsetof(settings, member)

static const rf_option options[] = {
    {"model", .type = RF_OPT_TEXT, AT(model), .value = "NAME", .fallback = "1.3b",
     .flag_only = true,
     .help = "Whose sizes the random weights have: 1.3b, 5b, 14b or tiny. Or a path."},
    {"weights", .type = RF_OPT_TEXT, AT(weights), .value = "DTYPE", .fallback = "bf16",
     .flag_only = true,
     .help = "Of the DiT's layers: bf16, or a quantized one like f8_e4m3 or q4_k."},
    {"as-trained", .type = RF_OPT_SWITCH, AT(workload.as_trained), .flag_only = true,
     .help = "Give the DiT outlier channels, a common part in its keys, and peaked scores."},
    {"lora", .type = RF_OPT_INT, AT(workload.lora_rank), .value = "RANK", .range = {1, 1024},
     .flag_only = true, .help = "Put a LoRA on every linear layer of the DiT's blocks."},
    {"fast", .type = RF_OPT_SWITCH, AT(workload.fast), .flag_only = true,
     .help = "Run the pass as `precision: fast` does."},
    {"size", .type = RF_OPT_TEXT, AT(size), .value = "WxH", .fallback = "832x480",
     .flag_only = true, .help = "Of the video or the image."},
    {"frames", .type = RF_OPT_INT, AT(workload.settings.frames), .value = "N", .fallback = "33",
     .range = {1, 10001}, .flag_only = true, .help = "Of the video."},
    {"steps", .type = RF_OPT_INT, AT(workload.settings.steps), .value = "N", .range = {1, 1000},
     .flag_only = true, .help = "Of an image; by default the model's."},
    {"prompt-tokens", .type = RF_OPT_INT, AT(workload.prompt_tokens), .value = "N",
     .fallback = "512", .range = {1, RF_WAN_TEXT_ROWS}, .flag_only = true,
     .help = "A shorter prompt makes a pass and the text encoder cheaper."},
    {"runs", .type = RF_OPT_INT, AT(workload.runs), .value = "N", .fallback = "5",
     .range = {1, RF_BENCH_MAX_RUNS}, .flag_only = true,
     .help = "How many timed runs the median is of."},
    {"device", .type = RF_OPT_INT, AT(device.index), .value = "N", .fallback = "0",
     .range = {0, RF_MAX_DEVICES - 1}, .help = "As `reelfarm devices` numbers them."},
    {"kernels", .type = RF_OPT_TEXT, AT(device.kernels), .value = "TIER",
     .help = "coop, coop-f16 or plain; by default the device's best."},
    {"kernel-set", .type = RF_OPT_TEXT, AT(device.kernel_set), .value = "SET",
     .help = "Go no further than these kernels: portable, quad or hopper."},
    {"portable", .type = RF_OPT_SWITCH, AT(portable), .flag_only = true,
     .help = "The same as --kernel-set portable: kernels that assume no layout of fragments."},
    {"pipeline-cache", .type = RF_OPT_TEXT, AT(device.pipeline_cache), .value = "DIR",
     .flag_only = true, .help = "Keep compiled and tuned kernels here, for a quicker warm-up."},
    {"vram-budget", .type = RF_OPT_REAL, AT(vram_gib), .value = "GIB", .range = {0.001, 4096},
     .help = "Use at most this much device memory; blocks that don't fit stream."},
    {"host-budget", .type = RF_OPT_REAL, AT(host_gib), .value = "GIB", .fallback = "4096",
     .range = {0, 4096}, .flag_only = true,
     .help = "Hold at most this much of those in host memory."},
    {"output", 'o', .type = RF_OPT_TEXT, AT(workload.output), .value = "FILE", .flag_only = true,
     .help = "Write the result as safetensors, frames as raw RGBA, or an image as a PNG."},
    {"json", .type = RF_OPT_SWITCH, AT(json), .flag_only = true,
     .help = "Print one JSON object per workload."},
    {"help", 'h', .type = RF_OPT_SWITCH, AT(help), .flag_only = true, .help = "Print this."},
    {0},
};

static const rf_option *const tables[] = {options, NULL};

static const char *const kind_names[RF_BENCH_KINDS] = {
    [RF_BENCH_PASS] = "pass",     [RF_BENCH_DECODE] = "decode", [RF_BENCH_TEXT] = "text",
    [RF_BENCH_ENCODE] = "encode", [RF_BENCH_IMAGE] = "image",   [RF_BENCH_FINISH] = "finish"};

static double teraflops(double flop, double seconds) {
    return seconds > 0 ? flop / seconds / 1e12 : 0;
}

static void print_table(const settings *s, rf_bench_kind kind, const rf_measurement *m) {
    if (kind == RF_BENCH_TEXT)
        printf("%s %s of %d tokens", s->model, kind_names[kind], s->workload.prompt_tokens);
    else if (kind == RF_BENCH_IMAGE)
        printf("%s %s %s", s->model, kind_names[kind], s->size);
    else
        printf("%s %s %sx%d", s->model, kind_names[kind], s->size, s->workload.settings.frames);
    printf(": %.4f s, %.4g TFLOP/s, peak %.2f GiB\n", m->seconds, teraflops(m->flop, m->seconds),
           rf_gib(m->peak_bytes));
    if (kind == RF_BENCH_FINISH)
        printf("  that is one frame; a whole clip makes %.1f frames a second\n",
               m->frames_per_second);
    if (*m->hash.hex)
        printf("  %u of %u blocks streamed, %.2f GiB of host memory, result %.16s\n",
               m->streamed_blocks, s->workload.dims->dit.blocks, rf_gib(m->host_bytes),
               m->hash.hex);
    for (size_t i = 0; i < m->profile.count; i++) {
        rf_profile_entry e = m->profile.entries[i];
        printf("  %-16s %10.2f ms", e.label, e.seconds * 1e3);
        if (e.flop > 0)
            printf(" %9.4g TFLOP/s", teraflops(e.flop, e.seconds));
        putchar('\n');
    }
}

static bool print_json(const settings *s, const rf_device *device, const char *name,
                       const rf_measurement *m, rf_error *err) {
    const rf_device_info *info = rf_device_describe(device);
    cJSON *root = cJSON_CreateObject();
    cJSON_AddStringToObject(root, "workload", name);
    cJSON_AddStringToObject(root, "model", s->model);
    cJSON_AddStringToObject(root, "weights", s->weights);
    cJSON_AddNumberToObject(root, "lora_rank", s->workload.lora_rank);
    bool fast = s->workload.fast && info->offers_int8[info->tier];
    cJSON_AddStringToObject(root, "precision", fast ? "fast" : "reference");
    cJSON_AddStringToObject(root, "size", s->size);
    cJSON_AddNumberToObject(root, "frames", s->workload.settings.frames);
    cJSON_AddNumberToObject(root, "prompt_tokens", s->workload.prompt_tokens);
    cJSON_AddStringToObject(root, "device", info->name);
    cJSON_AddStringToObject(root, "tier", rf_tier_name(info->tier));
    cJSON_AddStringToObject(root, "kernel_set", rf_device_kernel_set(device)->name);
    cJSON_AddNumberToObject(root, "seconds", m->seconds);
    cJSON_AddNumberToObject(root, "flop", m->flop);
    cJSON_AddNumberToObject(root, "peak_bytes", (double)m->peak_bytes);
    if (m->frames_per_second > 0)
        cJSON_AddNumberToObject(root, "frames_per_second", m->frames_per_second);
    if (*m->hash.hex) {
        cJSON_AddNumberToObject(root, "streamed_blocks", m->streamed_blocks);
        cJSON_AddNumberToObject(root, "host_bytes", (double)m->host_bytes);
        cJSON_AddStringToObject(root, "sha256", m->hash.hex);
    }
    cJSON *kernels = cJSON_AddObjectToObject(root, "kernels");
    for (size_t i = 0; i < m->profile.count; i++) {
        cJSON *kernel = cJSON_AddObjectToObject(kernels, m->profile.entries[i].label);
        cJSON_AddNumberToObject(kernel, "seconds", m->profile.entries[i].seconds);
        cJSON_AddNumberToObject(kernel, "flop", m->profile.entries[i].flop);
    }
    char *text = cJSON_PrintUnformatted(root);
    cJSON_Delete(root);
    if (!text)
        return rf_fail(err, RF_TRANSIENT, "out of host memory for the report");
    puts(text);
    free(text);
    return true;
}

static bool parse_size(const char *text, rf_size *size, rf_error *err) {
    char *rest;
    long width = strtol(text, &rest, 10), height = *rest == 'x' ? strtol(rest + 1, &rest, 10) : 0;
    if (*rest || width < 1 || width > UINT16_MAX || height < 1 || height > UINT16_MAX)
        return rf_fail(err, RF_INVALID, "size is \"%s\", must be like 832x480", text);
    *size = (rf_size){(int)width, (int)height};
    return true;
}

/* Random weights have no scales, which I8 and the types after it need. */
static bool parse_dtype(const char *text, rf_dtype *dtype, rf_error *err) {
    *dtype = rf_dtype_named(text);
    return *dtype == RF_DTYPE_BF16 || (*dtype < RF_DTYPE_I8 && rf_dtype_is_compact(*dtype)) ||
           rf_fail(err, RF_INVALID, "weights is \"%s\", must be like bf16, f8_e4m3 or q4_k", text);
}

static bool choose(rf_operands names, bool chosen[RF_BENCH_KINDS], rf_error *err) {
    chosen[RF_BENCH_PASS] = chosen[RF_BENCH_DECODE] = names.count == 0;
    for (int word = 0; word < names.count; word++) {
        size_t i = 0;
        while (i < RF_BENCH_KINDS && strcmp(names.words[word], kind_names[i]) != 0)
            i++;
        if (i == RF_BENCH_KINDS)
            return rf_fail(err, RF_INVALID,
                           "\"%s\" is not pass, decode, text, encode, image or finish",
                           names.words[word]);
        chosen[i] = true;
    }
    return true;
}

static bool run_one(const settings *s, rf_device *device, rf_bench_kind kind, rf_error *err) {
    rf_measurement m = {0};
    bool ok =
        kind == RF_BENCH_IMAGE    ? rf_measure_whole_image(device, s->model, &s->workload, &m, err)
        : kind == RF_BENCH_FINISH ? rf_measure_finishing(device, s->model, &s->workload, &m, err)
                                  : rf_measure(device, kind, s->workload, &m, err);
    if (!ok)
        return false;
    if (s->json)
        return print_json(s, device, kind_names[kind], &m, err);
    print_table(s, kind, &m);
    return true;
}

static bool run(settings *s, rf_operands names, rf_error *err) {
    bool chosen[RF_BENCH_KINDS] = {0};
    if (!choose(names, chosen, err))
        return false;
    bool has_files = (chosen[RF_BENCH_IMAGE] || chosen[RF_BENCH_FINISH]) && names.count == 1;
    s->workload.dims = has_files ? NULL : rf_workload_model(s->model, err);
    if ((!has_files && !s->workload.dims) ||
        !parse_size(s->size, &s->workload.settings.size, err) ||
        !parse_dtype(s->weights, &s->workload.dtype, err))
        return false;
    if (s->workload.output && names.count != 1)
        return rf_fail(err, RF_INVALID, "--output holds one result: name one workload");
    if (s->portable)
        s->device.kernel_set = "portable";
    s->device.budget_bytes = (uint64_t)(s->vram_gib * (double)RF_GIB);
    s->workload.host_bytes = (uint64_t)(s->host_gib * (double)RF_GIB);
    rf_device *device = rf_device_open(&s->device, err);
    if (!device)
        return false;
    const rf_device_info *info = rf_device_describe(device);
    rf_log(RF_LOG_INFO, "%s (%s), %s kernels, %s set%s", info->name, info->driver,
           rf_tier_name(info->tier), rf_device_kernel_set(device)->name,
           info->software ? ", running on the CPU" : "");
    bool ok = true;
    for (rf_bench_kind i = 0; ok && i < RF_BENCH_KINDS; i++)
        ok = !chosen[i] || run_one(s, device, i, err);
    rf_device_close(device);
    return ok;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    settings s = {.device.self_test = rf_device_self_test};
    rf_operands names;
    rf_error err;
    bool ok = rf_options_parse(tables, &s, argv + 1, argc - 1, &names, &err);
    if (ok && s.help) {
        puts("Usage: reelfarm-bench [pass] [decode] [text] [encode] [options]\n"
             "       reelfarm-bench image --model PATH --output FILE [options]\n"
             "       reelfarm-bench finish --model FILE [options]\n\n"
             "Times one DiT pass, the VAE decode, the text encoder or the encoding of a first\n"
             "frame on random weights, with each kernel's share. By default, the first two.\n"
             "image times a whole picture of an image model, from its prompt to a PNG.\n"
             "finish times an ONNX network on one frame, and on a clip.");
        rf_options_print_help(tables, stdout);
        return EXIT_SUCCESS;
    }
    if (ok && run(&s, names, &err))
        return EXIT_SUCCESS;
    rf_log(RF_LOG_ERROR, "%s", err.message);
    return err.kind == RF_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}
