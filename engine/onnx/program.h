/* A compiled model: a list of steps, each one kernel's work. All operators are lowered to these few
 * kinds. shaders/onnx/ has their kernels, and reference.c has them in C. */
#ifndef RF_ENGINE_ONNX_PROGRAM_H
#define RF_ENGINE_ONNX_PROGRAM_H

#include "engine/onnx/arena.h"
#include "engine/onnx/view.h"

/* shaders/onnx/instructions.glsl has the same values. Those from RF_ONNX_ADD on take two sides. */
typedef enum {
    RF_ONNX_ABS,
    RF_ONNX_SQRT,
    RF_ONNX_EXP,
    RF_ONNX_LOG,
    RF_ONNX_FLOOR,
    RF_ONNX_CEIL,
    RF_ONNX_ROUND,
    RF_ONNX_TRUNCATE,
    RF_ONNX_SIGN,
    RF_ONNX_SIN,
    RF_ONNX_COS,
    RF_ONNX_ERF,
    RF_ONNX_TANH,
    RF_ONNX_SIGMOID,
    RF_ONNX_SOFTPLUS,
    RF_ONNX_GELU,
    RF_ONNX_TANH_GELU,
    RF_ONNX_ADD,
    RF_ONNX_SUBTRACT,
    RF_ONNX_MULTIPLY,
    RF_ONNX_DIVIDE,
    RF_ONNX_POWER,
    RF_ONNX_REMAINDER, /* with the sign of x */
    RF_ONNX_MODULO,    /* with the sign of y */
    RF_ONNX_MINIMUM,
    RF_ONNX_MAXIMUM,
    RF_ONNX_EQUAL,
    RF_ONNX_GREATER,
    RF_ONNX_NOT_LESS,
    RF_ONNX_LEAKY, /* x, times y below zero */
    RF_ONNX_ELU,
    RF_ONNX_MASK, /* x, but 0 where y is */
} rf_onnx_code;

/* Its x is the value so far, and its y an argument of the step or else a number. */
typedef struct {
    rf_onnx_code code;
    bool swaps_sides;
    int argument; /* -1 for the number */
    double number;
} rf_onnx_instruction;

typedef enum {
    /* These are strided: all their views have one shape, and a chain of instructions may follow. */
    RF_ONNX_COPY,        /* of x */
    RF_ONNX_RESAMPLE,    /* of x, by two tables of taps, and perhaps a filter */
    RF_ONNX_REDUCE,      /* of x, and from RF_ONNX_DOT on of y */
    RF_ONNX_LOOKUP,      /* in x, by indices */
    RF_ONNX_GRID_SAMPLE, /* of x, by a grid */
    /* These take whole arrays and operands. */
    RF_ONNX_PRODUCT,
    RF_ONNX_ATTENTION,        /* of q, k and v, as [heads..., tokens, size] */
    RF_ONNX_WINDOW_ATTENTION, /* the same from views: see shaders/onnx/window_attention.comp */
    RF_ONNX_ROUTE,            /* of each token's expert: see shaders/onnx/route.comp */
} rf_onnx_kind;

typedef enum { RF_ONNX_TAP_SUM, RF_ONNX_LARGEST_TAP, RF_ONNX_FILTERED } rf_onnx_resampling;
typedef enum { RF_ONNX_ZEROS, RF_ONNX_BORDER, RF_ONNX_REFLECTION } rf_onnx_grid_padding;

typedef enum {
    RF_ONNX_SUM,
    RF_ONNX_PRODUCT_OF_ALL,
    RF_ONNX_LARGEST,
    RF_ONNX_FIRST_LARGEST, /* these two give its index */
    RF_ONNX_LAST_LARGEST,
    RF_ONNX_DOT,
    RF_ONNX_SQUARED_DISTANCE,
    RF_ONNX_EXP_SUM, /* of x - y */
    RF_ONNX_RANK, /* how many precede y, whose index is a third argument, from the largest down */
    RF_ONNX_FIND, /* the index of y */
} rf_onnx_reduction;

/* A product's arguments. All but the first two may be absent. */
enum {
    RF_ONNX_INPUT,
    RF_ONNX_WEIGHTS, /* [outputs][inputs][taps] */
    RF_ONNX_BIAS,
    RF_ONNX_SLOPES, /* this and the rest as in rf_feature_epilogue */
    RF_ONNX_RESIDUALS,
    RF_ONNX_EXPERTS = RF_ONNX_RESIDUALS + 2,
    RF_ONNX_ARGUMENTS,
};

enum { RF_ONNX_STRIDED_ARGUMENTS = 6, RF_ONNX_CHAIN = 12, RF_ONNX_MAX_EXPERTS = 1024 };

typedef struct rf_onnx_step {
    rf_onnx_kind kind;
    rf_onnx_view result, arguments[RF_ONNX_ARGUMENTS];
    int argument_count, chain_length;
    rf_onnx_instruction chain[RF_ONNX_CHAIN];
    union {
        int64_t values[8]; /* a strided kernel gets its kind's members so */
        struct {
            int64_t mode, taps[2], strides[2], filter_strides[2];
        } resample;
        struct {
            int64_t mode, count, strides[2];
        } reduce;
        struct {
            int64_t size, stride;
        } lookup;
        struct {
            int64_t taps, padding, aligns_corners, sizes[2], strides[2],
                grid_stride; /* x, then y */
        } grid;
        struct {
            int64_t outputs, taps; /* 1, 9, or the upper left 4 of those */
            double residual_weights[2];
        } product;
        struct {
            int64_t heads;
            double scale;
        } attention;
        struct {
            int64_t tokens, experts, tiles;
        } route;
    };
    double fill; /* a resampling's result where it has no taps */
    struct rf_onnx_step *next;
} rf_onnx_step;

/* Whether that argument holds indices or coordinates, which four neighbouring results share. */
static inline bool rf_onnx_is_index(const rf_onnx_step *step, int argument) {
    return step->kind == RF_ONNX_RESAMPLE ? argument == 1 || argument == 2
                                          : step->kind >= RF_ONNX_LOOKUP && argument == 1;
}

/* About how many values a strided step reads for each result. */
static inline double rf_onnx_reads(const rf_onnx_step *step) {
    return step->kind == RF_ONNX_RESAMPLE
               ? (double)(step->resample.taps[0] * step->resample.taps[1])
           : step->kind == RF_ONNX_REDUCE      ? (double)step->reduce.count + 1
           : step->kind == RF_ONNX_GRID_SAMPLE ? (double)(step->grid.taps * step->grid.taps)
                                               : 1;
}

struct rf_onnx_program {
    rf_arena arena;
    rf_onnx_report report;
    rf_onnx_step *steps; /* each runs in its result's phase; the folded ones are gone */
    size_t step_count, storage_count, input_count, output_count;
    rf_onnx_storage **inputs, **outputs;
};

#endif
