#include "engine/gpu/pipelines.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "engine/gpu/cache_file.h"

#include <pthread.h>
#include <string.h>

enum { MOST_COMPILERS = 32 }; /* threads at once */

typedef struct {
    const rf_pipelines *owner;
    rf_kernel kernel;
    bool swizzled; /* as the kernel set's operands were when it was asked for */
    rf_product_layout layouts[RF_PRODUCTS]; /* and the target's */
    rf_pipeline pipeline;
    VkCuModuleNVX module;
    rf_error error; /* kind 0 unless it failed to compile */
    pthread_t compiler;
    bool compiling; /* until that thread is joined */
    bool was_used;
} entry;

struct rf_pipelines {
    rf_device *device;
    VkPipelineLayout layout;
    entry **entries;
    size_t count, capacity;
    VkPipelineCache cache;    /* may be NULL */
    rf_cache_file cache_file; /* none once it could not be written */
    bool unsaved;
};

/* Leaves *cache as it is on failure. */
static bool create_cache(const rf_pipelines *p, const void *data, size_t size,
                         VkPipelineCache *cache, rf_error *err) {
    VkPipelineCacheCreateInfo info = {RF_VK_TYPE(PIPELINE_CACHE_CREATE_INFO),
                                      .initialDataSize = size, .pInitialData = data};
    VkPipelineCache created;
    if (!rf_vulkan_check(vkCreatePipelineCache(p->device->handle, &info, NULL, &created),
                         "create a pipeline cache", err))
        return false;
    *cache = created;
    return true;
}

/* Leaves *cache as it is if there is no file, or on failure. */
static bool load_cache(const rf_pipelines *p, VkPipelineCache *cache, rf_error *err) {
    void *data;
    size_t size;
    bool ok = rf_cache_file_read(&p->cache_file, &data, &size, err) &&
              (!data || create_cache(p, data, size, cache, err));
    free(data);
    return ok;
}

static void open_cache(rf_pipelines *p, const char *folder) {
    rf_error err;
    if (!rf_cache_file_name(&p->cache_file, &p->device->physical, folder, "", &err) ||
        !load_cache(p, &p->cache, &err))
        rf_log(RF_LOG_WARNING, "compiling the kernels anew: %s", err.message);
    if (!p->cache && !create_cache(p, NULL, 0, &p->cache, &err))
        rf_log(RF_LOG_WARNING, "compiled kernels are not kept: %s", err.message);
}

static bool read_cache(const rf_pipelines *p, VkPipelineCache cache, void *data, size_t *size,
                       rf_error *err) {
    return rf_vulkan_check(vkGetPipelineCacheData(p->device->handle, cache, size, data),
                           "read the pipeline cache", err);
}

/* Merges first, since another process may have added to the file. */
static bool save_cache(const rf_pipelines *p, rf_error *err) {
    VkDevice device = p->device->handle;
    VkPipelineCache stored = NULL;
    size_t stored_size = 0, size;
    load_cache(p, &stored, err); /* a damaged file is replaced */
    bool ok = !stored || (read_cache(p, stored, NULL, &stored_size, err) &&
                          rf_vulkan_check(vkMergePipelineCaches(device, p->cache, 1, &stored),
                                          "merge pipeline caches", err));
    vkDestroyPipelineCache(device, stored, NULL);
    if (!ok || !read_cache(p, p->cache, NULL, &size, err))
        return false;
    if (size == stored_size)
        return true;
    void *data = rf_calloc(size, 1, err);
    ok = data && read_cache(p, p->cache, data, &size, err) &&
         rf_cache_file_write(&p->cache_file, data, size, err);
    free(data);
    return ok;
}

rf_pipelines *rf_pipelines_create(rf_device *device, const char *cache_folder, rf_error *err) {
    rf_pipelines *p = rf_calloc(1, sizeof *p, err);
    if (!p)
        return NULL;
    p->device = device;
    VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(rf_kernel_arguments)};
    VkPipelineLayoutCreateInfo info = {RF_VK_TYPE(PIPELINE_LAYOUT_CREATE_INFO),
                                       .pushConstantRangeCount = 1, .pPushConstantRanges = &range};
    if (!rf_vulkan_check(vkCreatePipelineLayout(device->handle, &info, NULL, &p->layout),
                         "create the pipeline layout", err)) {
        free(p);
        return NULL;
    }
    if (cache_folder)
        open_cache(p, cache_folder);
    return p;
}

enum { IDS_PER_PRODUCT = 32, IDS = IDS_PER_PRODUCT * (1 + RF_PRODUCTS) }; /* see quad_layout.glsl */

typedef struct {
    uint32_t values[IDS];
    VkSpecializationMapEntry map[IDS];
    uint32_t count;
} constants;

/* Returns the id after the last. */
static uint32_t add_constants(constants *c, uint32_t id, const void *values, size_t bytes) {
    memcpy(c->values + id, values, bytes);
    for (size_t i = 0; i < bytes / sizeof id; i++, id++)
        c->map[c->count++] = (VkSpecializationMapEntry){id, id * (uint32_t)sizeof id, sizeof id};
    return id;
}

static void list_constants(const entry *e, const rf_target *target, constants *c) {
    uint32_t before[] = {e->kernel.threads, e->kernel.bf16};
    uint32_t after[] = {e->swizzled, target->software, target->shared_bytes};
    uint32_t id = add_constants(c, 0, before, sizeof before);
    id = add_constants(c, id, e->kernel.constants, sizeof e->kernel.constants);
    add_constants(c, id, after, sizeof after);
    for (uint32_t i = 0; i < RF_PRODUCTS; i++)
        if (e->layouts[i].lanes)
            add_constants(c, IDS_PER_PRODUCT * (1 + i), &e->layouts[i], sizeof e->layouts[i]);
}

static bool specialize(const rf_pipelines *p, VkShaderModule module, entry *e, rf_error *err) {
    const rf_target *target = &p->device->target;
    constants c = {0};
    list_constants(e, target, &c);
    VkSpecializationInfo specialization = {c.count, c.map, sizeof c.values, c.values};

    VkComputePipelineCreateInfo info = {RF_VK_TYPE(COMPUTE_PIPELINE_CREATE_INFO),
                                        .stage = {RF_VK_TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO),
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                  .module = module, .pName = "main",
                                                  .pSpecializationInfo = &specialization},
                                        .layout = p->layout};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup = {
        RF_VK_TYPE(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO),
        .requiredSubgroupSize = target->subgroup_size};
    if (e->kernel.shader->uses_subgroups) {
        info.stage.pNext = p->device->physical.can_require_subgroup_size ? &subgroup : NULL;
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    return rf_vulkan_check(
        vkCreateComputePipelines(p->device->handle, p->cache, 1, &info, NULL, &e->pipeline.compute),
        "create its pipeline", err);
}

static bool compile_spirv(const rf_pipelines *p, entry *e, rf_error *err) {
    const rf_shader *shader = e->kernel.shader;
    VkShaderModuleCreateInfo info = {RF_VK_TYPE(SHADER_MODULE_CREATE_INFO),
                                     .codeSize = shader->bytes, .pCode = shader->code};
    VkShaderModule module = NULL;
    bool ok = rf_vulkan_check(vkCreateShaderModule(p->device->handle, &info, NULL, &module),
                              "load it", err) &&
              specialize(p, module, e, err);
    vkDestroyShaderModule(p->device->handle, module, NULL);
    return ok;
}

static bool compile_ptx(const rf_pipelines *p, entry *e, rf_error *err) {
    if (!p->device->physical.hopper_multiprocessors)
        return rf_fail(err, RF_FATAL, "the device cannot launch it");
    const rf_shader *shader = e->kernel.shader;
    VkCuModuleCreateInfoNVX module = {RF_VK_TYPE(CU_MODULE_CREATE_INFO_NVX),
                                      .dataSize = shader->bytes, .pData = shader->code};
    if (!rf_vulkan_check(vkCreateCuModuleNVX(p->device->handle, &module, NULL, &e->module),
                         "load it", err))
        return false;
    VkCuFunctionCreateInfoNVX function = {RF_VK_TYPE(CU_FUNCTION_CREATE_INFO_NVX),
                                          .module = e->module, .pName = "run"};
    return rf_vulkan_check(
        vkCreateCuFunctionNVX(p->device->handle, &function, NULL, &e->pipeline.ptx),
        "find its function", err);
}

static void *compile(void *context) {
    entry *e = context;
    if (!(e->kernel.shader->ptx_threads ? compile_ptx : compile_spirv)(e->owner, e, &e->error))
        rf_wrap(&e->error, "kernel %s", e->kernel.shader->name);
    return NULL;
}

static void await_compiler(entry *e) {
    if (e->compiling)
        pthread_join(e->compiler, NULL);
    e->compiling = false;
}

static void destroy_entry(const rf_pipelines *p, entry *e) {
    await_compiler(e);
    vkDestroyPipeline(p->device->handle, e->pipeline.compute, NULL);
    if (e->pipeline.ptx)
        vkDestroyCuFunctionNVX(p->device->handle, e->pipeline.ptx, NULL);
    if (e->module)
        vkDestroyCuModuleNVX(p->device->handle, e->module, NULL);
    free(e);
}

static bool serves(const entry *e, const rf_kernel *kernel, bool swizzled) {
    return e->kernel.shader == kernel->shader &&
           (kernel->shader->ptx_threads ||
            (e->kernel.threads == kernel->threads && e->swizzled == swizzled &&
             e->kernel.bf16 == kernel->bf16 &&
             memcmp(e->kernel.constants, kernel->constants, sizeof kernel->constants) == 0));
}

/* The kernel's place in the list. If it is new, it starts to compile. NULL sets err. */
static entry **find_or_start(rf_pipelines *p, const rf_kernel *kernel, rf_error *err) {
    const rf_kernel_set *set = p->device->target.set;
    for (size_t i = 0; i < p->count; i++)
        if (serves(p->entries[i], kernel, set->swizzles_operands))
            return &p->entries[i];
    if (!rf_grow(&p->entries, &p->capacity, p->count + 1, sizeof(entry *), err))
        return NULL;
    if (p->count >= MOST_COMPILERS)
        await_compiler(p->entries[p->count - MOST_COMPILERS]);
    entry *e = rf_calloc(1, sizeof *e, err);
    if (!e)
        return NULL;
    *e = (entry){p, *kernel, set->swizzles_operands, .pipeline.layout = p->layout};
    memcpy(e->layouts, p->device->target.layouts, sizeof e->layouts);
    e->compiling = pthread_create(&e->compiler, NULL, compile, e) == 0;
    if (!e->compiling)
        compile(e);
    p->unsaved = true;
    p->entries[p->count] = e;
    return &p->entries[p->count++];
}

bool rf_pipelines_prepare(rf_pipelines *p, const rf_kernel *kernel, rf_error *err) {
    return find_or_start(p, kernel, err) != NULL;
}

const rf_pipeline *rf_pipelines_get(rf_pipelines *p, const rf_kernel *kernel, rf_error *err) {
    entry **place = find_or_start(p, kernel, err);
    if (!place)
        return NULL;
    entry *e = *place;
    double began_at = rf_clock_seconds();
    await_compiler(e);
    if (!e->was_used)
        p->device->compile_seconds += rf_clock_seconds() - began_at;
    e->was_used = true;
    if (!e->error.kind)
        return &e->pipeline;
    *err = e->error;
    *place = p->entries[--p->count]; /* so that the next run tries again */
    destroy_entry(p, e);
    return NULL;
}

void rf_pipelines_save(rf_pipelines *p) {
    for (size_t i = 0; i < p->count; i++)
        await_compiler(p->entries[i]);
    rf_error err;
    if (p->unsaved && p->cache && p->cache_file.path.text[0] && !save_cache(p, &err)) {
        rf_log(RF_LOG_WARNING, "compiled kernels are not kept: %s", err.message);
        p->cache_file = (rf_cache_file){0};
    }
    p->unsaved = false;
}

void rf_pipelines_destroy(rf_pipelines *p) {
    if (!p)
        return;
    rf_pipelines_save(p);
    vkDestroyPipelineCache(p->device->handle, p->cache, NULL);
    for (size_t i = 0; i < p->count; i++)
        destroy_entry(p, p->entries[i]);
    vkDestroyPipelineLayout(p->device->handle, p->layout, NULL);
    free(p->entries);
    free(p);
}
