/* The kernel sets: which shaders do the matrix products and attention on a device, and what those
 * shaders need and allow. Code asks a set about these properties, never about its name or tier.
 * The table is constant, so any thread may read it. */
#ifndef RF_ENGINE_GPU_KERNEL_SET_H
#define RF_ENGINE_GPU_KERNEL_SET_H

#include "base/enums.h"
#include "engine/gpu/fragment_layout.h"
#include "engine/gpu/kernel.h"
#include "engine/weights/dtype.h"

/* A workgroup is a grid of teams, each with down x across fragments of the result. A team is a
 * subgroup; without cooperative matrices it is one thread. The quad kernels count `across` in 16
 * columns, whatever their fragments. */
typedef struct {
    uint32_t down, across, teams_down, teams_across;
    uint32_t unroll; /* steps of the sum per iteration of the kernel's loop */
} rf_tiling;

/* A shader that was compiled for one tile size. */
typedef struct {
    const rf_shader *shader;
    uint32_t rows, cols;
    uint32_t weight_fragments; /* of the register order that weights are packed in */
} rf_fixed_tiling;

/* Either one shader with the tilings that it can be specialized to, or a shader per tile size.
 * Both lists end with zeros. */
typedef struct {
    const rf_shader *shader;
    const rf_tiling *tilings; /* the first that suits a result's width is the untuned one */
    const rf_fixed_tiling *fixed_tilings;
} rf_gemm_kernel;

typedef struct {
    const rf_shader *shader;
    uint32_t head; /* the one size that it takes; 0 for any, with a bias or without */
    bool has_bias;
    uint32_t threads, tile_rows; /* with no tile_rows, a fragment for each subgroup */
    uint32_t unroll;
    bool transposes_values; /* itself, so that they need no transposed copy */
    const rf_shader *int8;  /* a variant for `fast`, or NULL */
    /* Only for a kernel that follows the probed layout, which then sets its tile: the variant for
     * layouts in which x is the left operand. */
    const rf_shader *left_queries;
} rf_attention_kernel;

typedef struct {
    const char *name; /* what --kernel-set takes; sets of different tiers may share it */
    rf_tier tier;
    rf_dtype operand_type; /* f16, which takes scaling to stay in range, or bf16 */

    /* What it needs of a device. Zeros ask for nothing. */
    bool uses_matrices;         /* cooperative ones, of the operand type */
    rf_fragment_shape fragment; /* without matrices, one thread's part of a tile */
    const rf_shader *layout_probe, *int8_layout_probe; /* must find a layout that it can use */
    const rf_shader *const *ptx_shaders; /* up to a NULL; they must pass the self-test first */

    /* How it keeps data: see shaders/operand.glsl. */
    bool swizzles_operands;
    uint32_t column_alignment; /* of its GEMM's tiles; 0 if a fragment's width will do */
    bool sums_in_place;  /* a GEMM may write its result over its residual, so it is not tuned */
    bool needs_own_plan; /* it uses memory otherwise than the first set of its tier */

    rf_gemm_kernel linear, int8_linear, convolution;
    rf_attention_kernel attention[3]; /* the first that fits is used; the last fits all */
} rf_kernel_set;

/* In rising order of preference, up to one with no name. */
extern const rf_kernel_set rf_kernel_sets[];

/* The first set of the tier, which every device that offers the tier can run. */
const rf_kernel_set *rf_kernel_set_of_tier(rf_tier tier);
/* The set that writes feature maps on the same devices. Its operands are f16, since bf16 rounds
 * pictures visibly. Its products may have no epilogue but a bias and rf_feature_epilogue. */
const rf_kernel_set *rf_kernel_set_in_f16(const rf_kernel_set *set);
/* The last set of that name; for NULL or "", the last of all. NULL sets err. */
const rf_kernel_set *rf_kernel_set_find(const char *name, rf_error *err);

enum { RF_INT8_ATTENTION_KEYS = 2560 };

/* All that an op must know about a device to choose its kernel. */
typedef struct rf_target {
    const rf_kernel_set *set;
    uint32_t subgroup_size;
    rf_fragment_shape fragment; /* zero without cooperative matrices */
    uint32_t int8_depth;        /* the k of int8 fragments of that m and n; 0 if there are none */
    uint32_t multiprocessors;   /* 0 unless PTX can be launched */
    rf_product_layout layouts[RF_PRODUCTS]; /* zeros until a probe has found them */
    bool software;
    uint32_t shared_bytes; /* of a workgroup */
    uint32_t registers;    /* of a lane */
    uint64_t max_buffer_bytes;
    uint32_t int8_attention_keys; /* with fewer, quantizing costs more than it saves */
    double tuned_flop;            /* a smaller dispatch is not tuned */
    uint32_t untuned_tiling;      /* the index of the tiling that it gets, if it has so many */
} rf_target;

/* A typical device that runs the set, for plans. */
rf_target rf_target_for(const rf_kernel_set *set);

#endif
