#include "engine/gpu/kernel_choice.h"

#include "base/log.h"
#include "engine/gpu/cache_file.h"
#include "engine/gpu/layout_probe.h"
#include "engine/gpu/pipelines.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MS = 10, TEST_SECONDS = 120 }; /* compiling the PTX takes about 10 */

typedef enum { UNTESTED, PASSED = 'P', FAILED = 'F' } test_result;

/* Gives the target its layouts, if it has some that suit all of the set's kernels. */
static bool find_layouts(rf_device *device, const rf_kernel_set *set, bool *found, rf_error *err) {
    rf_target *target = &device->target;
    rf_product_layout layouts[RF_PRODUCTS] = {0};
    rf_matrix_layout matrices;
    rf_fragment_shape shape = target->fragment;
    if (!rf_layout_probe(device, set, set->layout_probe, shape, &matrices, found, err))
        return false;
    const rf_kernel_set *f16_set = rf_kernel_set_in_f16(set);
    if (*found && f16_set != set) { /* one layout serves both types */
        rf_matrix_layout in_f16;
        if (!rf_layout_probe(device, f16_set, f16_set->layout_probe, shape, &in_f16, found, err))
            return false;
        *found = *found && memcmp(&in_f16, &matrices, sizeof matrices) == 0;
    }
    *found =
        *found && rf_product_layout_derive(&matrices, RF_GEMM_PRODUCT, &layouts[RF_GEMM_PRODUCT]) &&
        rf_product_layout_derive(&matrices, RF_ATTENTION_PRODUCT, &layouts[RF_ATTENTION_PRODUCT]);
    if (*found && target->int8_depth) {
        shape.k = target->int8_depth;
        if (!rf_layout_probe(device, set, set->int8_layout_probe, shape, &matrices, found, err))
            return false;
        *found = *found &&
                 rf_product_layout_derive(&matrices, RF_INT8_PRODUCT, &layouts[RF_INT8_PRODUCT]);
    }
    if (*found)
        memcpy(target->layouts, layouts, sizeof layouts);
    else
        rf_log(RF_LOG_INFO,
               "device %d does without the %s kernels: they cannot use the layout of its matrices",
               device->physical.info.index, set->name);
    return true;
}

/* The name covers the one GPU and the kernels' text, so no other inherits the result. */
static bool name_file(const rf_device *device, const rf_kernel_set *set, rf_cache_file *file,
                      rf_error *err) {
    VkPhysicalDeviceIDProperties id = {RF_VK_TYPE(PHYSICAL_DEVICE_ID_PROPERTIES)};
    VkPhysicalDeviceProperties2 all = {RF_VK_TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &id};
    vkGetPhysicalDeviceProperties2(device->physical.handle, &all);
    rf_sha256_stream *stream = rf_sha256_open(err);
    bool ok = stream && rf_sha256_add(stream, id.deviceUUID, sizeof id.deviceUUID, err);
    for (size_t i = 0; ok && set->ptx_shaders[i]; i++)
        ok = rf_sha256_add(stream, set->ptx_shaders[i]->code, set->ptx_shaders[i]->bytes, err);
    rf_sha256 hash = {0};
    ok = ok && rf_sha256_finish(stream, &hash, err);
    rf_sha256_close(stream);
    char suffix[40];
    snprintf(suffix, sizeof suffix, "-%.16s.%s", hash.hex, set->name);
    return ok &&
           rf_cache_file_name(file, &device->physical, device->request.pipeline_cache, suffix, err);
}

/* Whatever is wrong with the file, the test just runs again. */
static test_result read_result(const rf_device *device, const rf_kernel_set *set,
                               rf_cache_file *file) {
    rf_error unread;
    void *data;
    size_t size;
    if (!device->request.pipeline_cache || !name_file(device, set, file, &unread) ||
        !rf_cache_file_read(file, &data, &size, &unread))
        return UNTESTED;
    test_result known = size == 1 ? *(const uint8_t *)data : UNTESTED;
    free(data);
    return known;
}

static void save_result(const rf_cache_file *file, test_result found) {
    rf_error err;
    if (file->path.text[0] && !rf_cache_file_write(file, &(uint8_t){found}, 1, &err))
        rf_log(RF_LOG_WARNING, "the Hopper kernels will be tested again: %s", err.message);
}

typedef struct {
    const rf_cache_file *file;
    atomic_bool has_ended;
} deadline;

/* The driver reports no error for a kernel that hangs, and only the process's end stops it. Waits
 * are counted, and not the time, so that a process that was suspended is not taken for one. */
static void *enforce(void *context) {
    const deadline *d = context;
    for (int waited_ms = 0; !d->has_ended; waited_ms += POLL_MS) {
        if (waited_ms == TEST_SECONDS * 1000) {
            save_result(d->file, FAILED);
            rf_log(RF_LOG_ERROR,
                   "the test of the Hopper kernels hangs: start again, to do without");
            _exit(EXIT_FAILURE);
        }
        usleep(POLL_MS * 1000);
    }
    return NULL;
}

static bool test_in_time(rf_device *device, const rf_cache_file *file, rf_error *err) {
    deadline d = {file, .has_ended = false};
    pthread_t thread;
    if (pthread_create(&thread, NULL, enforce, &d) != 0)
        return rf_fail(err, RF_TRANSIENT, "no thread could be started");
    device->is_testing_ptx = true;
    bool ok = device->request.self_test(device, err);
    device->is_testing_ptx = false;
    d.has_ended = true;
    pthread_join(thread, NULL);
    return ok;
}

/* False if the set fails its test now. */
static bool adopt_if_it_passes(rf_device *device, const rf_kernel_set *set) {
    int index = device->physical.info.index;
    rf_cache_file file = {0};
    test_result known = read_result(device, set, &file);
    if (known == FAILED) {
        rf_log(RF_LOG_WARNING,
               "device %d: the Hopper kernels once failed their test; to try again, delete %s",
               index, file.path.text);
        return true;
    }
    device->target.set = set;
    if (known == PASSED && device->request.trusts_earlier_pass)
        return true;
    rf_error err;
    bool ok = true;
    for (size_t i = 0; ok && set->ptx_shaders[i]; i++)
        ok = rf_pipelines_prepare(device->pipelines, &(rf_kernel){.shader = set->ptx_shaders[i]},
                                  &err);
    if (ok && test_in_time(device, &file, &err)) {
        if (known != PASSED)
            save_result(&file, PASSED);
        return true;
    }
    rf_log(RF_LOG_WARNING, "device %d does without the Hopper kernels: %s", index, err.message);
    if (err.kind == RF_FATAL) /* a lack of memory says nothing about them */
        save_result(&file, FAILED);
    return false;
}

/* A CPU compiles the kernels of a probed layout slowly, so it gets them only if they are named. */
static bool suits(const rf_kernel_set *set, const rf_device *device) {
    const rf_target *target = &device->target;
    return set->tier == target->set->tier &&
           (!set->layout_probe || !target->software || device->last_set->layout_probe) &&
           (!set->ptx_shaders || target->multiprocessors);
}

bool rf_kernel_choose(rf_device *device, const rf_kernel_set **failed, rf_error *err) {
    rf_target *target = &device->target;
    for (const rf_kernel_set *set = target->set + 1; set <= device->last_set && !*failed; set++) {
        bool matches = suits(set, device);
        if (matches && set->layout_probe && !find_layouts(device, set, &matches, err))
            return false;
        if (matches && !set->ptx_shaders)
            target->set = set;
        else if (matches && !adopt_if_it_passes(device, set))
            *failed = set;
    }
    return true;
}
