#include "engine/gpu/kernel_set.h"

#include "base/numbers.h"
#include "shaders/shaders.h"

#include <stdio.h>
#include <string.h>

static const rf_tiling plain_tilings[] = {{1, 1, 16, 8, 16},
                                          {1, 1, 16, 16, 16},
                                          {1, 1, 16, 12, 16},
                                          {1, 1, 16, 4, 16},
                                          {1, 1, 32, 2, 16},
                                          {1, 1, 32, 1, 16},
                                          {0}};
static const rf_tiling coop_tilings[] = {{4, 4, 2, 2, 1},
                                         {4, 2, 2, 2, 1},
                                         {4, 4, 4, 1, 1},
                                         {4, 3, 4, 1, 1},
                                         {4, 2, 4, 1, 1},
                                         {4, 1, 4, 1, 1},
                                         {0}};
/* Loads are the limit, so a subgroup's tile is as large as its registers allow: tiling.c cuts these
 * down to that. */
static const rf_tiling quad_tilings[] = {{4, 4, 2, 2, 2},
                                         {8, 4, 1, 4, 2},
                                         {2, 6, 2, 2, 3},
                                         {2, 6, 4, 1, 3},
                                         {4, 2, 2, 2, 3},
                                         {4, 2, 4, 1, 1},
                                         {0}};
static const rf_tiling quad_int8_tilings[] = {
    {8, 2, 1, 8, 2}, {8, 2, 1, 4, 1}, {4, 2, 1, 4, 2}, {0}};

/* As shaders/CMakeLists.txt builds them. */
static const rf_fixed_tiling hopper_linears[] = {{&rf_shader_hopper_linear_160x256, 160, 256, 2},
                                                 {&rf_shader_hopper_linear_128x256, 128, 256, 2},
                                                 {&rf_shader_hopper_linear_128x128, 128, 128, 1},
                                                 {0}};
static const rf_fixed_tiling hopper_int8_linears[] = {{&rf_shader_hopper_int8_128x256, 128, 256, 2},
                                                      {&rf_shader_hopper_int8_128x128, 128, 128, 1},
                                                      {0}};
/* Taps share their rows of x, so tall tiles load the least. */
static const rf_fixed_tiling hopper_convolutions[] = {
    {&rf_shader_hopper_convolution_192x192, 192, 192, 1},
    {&rf_shader_hopper_convolution_256x128, 256, 128, 1},
    {&rf_shader_hopper_convolution_256x64, 256, 64, 1},
    {0}};
static const rf_fixed_tiling hopper_feature_linears[] = {
    {&rf_shader_hopper_feature_linear_128x128, 128, 128, 1}, {0}};
static const rf_fixed_tiling hopper_feature_convolutions[] = {
    {&rf_shader_hopper_feature_convolution_192x64, 192, 64, 1},
    {&rf_shader_hopper_feature_convolution_128x64, 128, 64, 1},
    {0}};

#define PLAIN_ATTENTION                                                                            \
    { &rf_shader_attention_plain, .threads = 128, .tile_rows = 64, .unroll = 16 }

/* These two sets are compiled for both operand types. */
#define COOP_SET(its_tier, dtype, type)                                                            \
    {                                                                                              \
        "portable", its_tier, dtype,                                                               \
            .uses_matrices = true,                                                                 \
            .linear = {&rf_shader_gemm_coop_##type, .tilings = coop_tilings},                      \
            .int8_linear = {&rf_shader_gemm_coop_int8, .tilings = coop_tilings},                   \
            .convolution = {&rf_shader_gemm_coop_##type, .tilings = coop_tilings}, .attention = {  \
                {.shader = &rf_shader_attention_coop_##type}                                       \
            }                                                                                      \
    }
#define QUAD_SET(its_tier, dtype, type)                                                            \
    {                                                                                              \
        "quad", its_tier, dtype,                                                                   \
            .uses_matrices = true, .layout_probe = &rf_shader_layout_probe_##type,                 \
            .int8_layout_probe = &rf_shader_layout_probe_int8, .column_alignment = 32,             \
            .linear = {&rf_shader_gemm_quad_##type, .tilings = quad_tilings},                      \
            .int8_linear = {&rf_shader_gemm_quad_int8, .tilings = quad_int8_tilings},              \
            .convolution = {&rf_shader_gemm_quad_##type, .tilings = quad_tilings}, .attention = {  \
                {&rf_shader_attention_quad_##type, 128,                                            \
                 .left_queries = &rf_shader_attention_quad_left_##type},                           \
                {.shader = &rf_shader_attention_coop_##type}                                       \
            }                                                                                      \
    }

const rf_kernel_set rf_kernel_sets[] = {
    {"portable", RF_TIER_PLAIN, RF_DTYPE_F16, .fragment = {8, 8, 1},
     .linear = {&rf_shader_gemm_plain, .tilings = plain_tilings},
     .convolution = {&rf_shader_gemm_plain, .tilings = plain_tilings},
     .attention = {PLAIN_ATTENTION}},
    COOP_SET(RF_TIER_COOP_F16, RF_DTYPE_F16, f16),
    COOP_SET(RF_TIER_COOP, RF_DTYPE_BF16, bf16),
    QUAD_SET(RF_TIER_COOP_F16, RF_DTYPE_F16, f16),
    QUAD_SET(RF_TIER_COOP, RF_DTYPE_BF16, bf16),
    {"hopper", RF_TIER_COOP, RF_DTYPE_BF16, .uses_matrices = true, .ptx_shaders = rf_hopper_shaders,
     .swizzles_operands = true, .sums_in_place = true, .needs_own_plan = true,
     .linear.fixed_tilings = hopper_linears, .int8_linear.fixed_tilings = hopper_int8_linears,
     .convolution.fixed_tilings = hopper_convolutions,
     .attention = {{&rf_shader_hopper_attention, 128, .tile_rows = 192, .transposes_values = true,
                    .int8 = &rf_shader_hopper_attention_int8},
                   {&rf_shader_hopper_attention_t5, 64, .has_bias = true, .tile_rows = 192,
                    .transposes_values = true},
                   PLAIN_ATTENTION}}, /* the cooperative one cannot read swizzled operands */
    {0},
};

const rf_kernel_set *rf_kernel_set_of_tier(rf_tier tier) {
    const rf_kernel_set *set = rf_kernel_sets;
    while (set->tier != tier)
        set++;
    return set;
}

const rf_kernel_set *rf_kernel_set_in_f16(const rf_kernel_set *set) {
    static const rf_kernel_set hopper = {"hopper",
                                         RF_TIER_COOP,
                                         RF_DTYPE_F16,
                                         .swizzles_operands = true,
                                         .linear.fixed_tilings = hopper_feature_linears,
                                         .convolution.fixed_tilings = hopper_feature_convolutions,
                                         .attention = {PLAIN_ATTENTION}};
    if (set->ptx_shaders)
        return &hopper;
    const rf_kernel_set *like = rf_kernel_sets;
    while (like->operand_type != RF_DTYPE_F16 || like->uses_matrices != set->uses_matrices ||
           strcmp(like->name, set->name) != 0)
        like++;
    return like;
}

const rf_kernel_set *rf_kernel_set_find(const char *name, rf_error *err) {
    char names[128] = "";
    for (size_t i = RF_COUNT(rf_kernel_sets) - 1; i-- > 0;) {
        const rf_kernel_set *set = &rf_kernel_sets[i];
        if (!name || !name[0] || strcmp(name, set->name) == 0)
            return set;
        size_t length = strlen(names);
        const char *joint = strcmp(set->name, rf_kernel_sets->name) == 0 ? " or " : ", ";
        if (!strstr(names, set->name))
            snprintf(names + length, sizeof names - length, "%s%s", length ? joint : "", set->name);
    }
    rf_fail(err, RF_INVALID, "kernel-set is \"%s\", must be %s", name, names);
    return NULL;
}

/* Memory depends on no fragment, and is the same for all subgroups of 16 or more. */
rf_target rf_target_for(const rf_kernel_set *set) {
    return (rf_target){set,
                       .subgroup_size = 32,
                       .fragment = {16, 16, 16},
                       .int8_depth = set->uses_matrices ? 32 : 0,
                       .multiprocessors = set->ptx_shaders ? 132 : 0,
                       .max_buffer_bytes = UINT64_MAX,
                       .int8_attention_keys = RF_INT8_ATTENTION_KEYS};
}
