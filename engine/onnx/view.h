/* Where a program's values lie, and strided views of that. Moving a tensor's axes about, slicing it
 * and broadcasting it only change its view. */
#ifndef RF_ENGINE_ONNX_VIEW_H
#define RF_ENGINE_ONNX_VIEW_H

#include "engine/onnx/onnx.h"

/* ONNX's own numbers. */
typedef enum {
    RF_ONNX_F32 = 1,
    RF_ONNX_U8,
    RF_ONNX_I8,
    RF_ONNX_U16,
    RF_ONNX_I16,
    RF_ONNX_I32,
    RF_ONNX_I64,
    RF_ONNX_BOOL = 9,
    RF_ONNX_F16,
    RF_ONNX_F64,
    RF_ONNX_U32,
    RF_ONNX_U64,
    RF_ONNX_BF16 = 16,
} rf_onnx_type;

/* 0 for a number that is none of those. */
size_t rf_onnx_type_bytes(int64_t type);
bool rf_onnx_is_float(rf_onnx_type type);
double rf_onnx_element(const void *data, rf_onnx_type type, int64_t index);

/* When a value becomes known: while compiling, on the device as the weights load, or in each run.
 */
typedef enum { RF_ONNX_FOLDED, RF_ONNX_LOADED, RF_ONNX_RUN } rf_onnx_phase;

/* An array of f32, or an operand. An operand's index is (row << shift) + column. */
typedef struct rf_onnx_storage {
    size_t id;
    rf_onnx_phase phase;
    int64_t count;     /* of an array */
    const void *data;  /* if it is folded */
    rf_onnx_type type; /* of that */
    bool is_padded;    /* with zeros, to a multiple of 4 */

    uint32_t shift; /* 0 for an array */
    uint32_t rows, cols;
    uint32_t width, height;          /* of an image, as in rf_operand */
    bool needs_border, needs_header; /* of zeros, for the products that read it */
    bool is_scaled;                  /* as shaders/operand.glsl allows */
    /* The operand that it is some panels of: itself, unless it was concatenated with others. */
    struct rf_onnx_storage *whole;
    uint32_t first_panel;
    const struct rf_onnx_storage *reuses; /* NULL, or the operand whose memory it takes over */
} rf_onnx_storage;

typedef struct {
    rf_onnx_storage *storage; /* NULL for an absent view */
    rf_onnx_shape shape;
    int64_t offset, strides[RF_ONNX_MAX_RANK];
} rf_onnx_view;

/* Whether its rank and sides are in range, and small enough to multiply. It may be empty. */
bool rf_onnx_shape_is_valid(const rf_onnx_shape *shape);
bool rf_onnx_shapes_equal(const rf_onnx_shape *a, const rf_onnx_shape *b);
/* The count of elements along the axes from `first` to before `end`. */
int64_t rf_onnx_span(const rf_onnx_shape *shape, int first, int end);

/* In ONNX's order, from the start of an array. */
rf_onnx_view rf_onnx_view_dense(rf_onnx_storage *storage, rf_onnx_shape shape);
/* All of an operand: [1, channels, height, width] for an image, and else [rows, columns]. */
rf_onnx_view rf_onnx_view_operand(rf_onnx_storage *storage);
/* Whether they are the same elements in the same order, in one shape or not. */
bool rf_onnx_views_equal(rf_onnx_view a, const rf_onnx_view *b);
/* The index in the storage of the view's nth element. */
int64_t rf_onnx_view_index(const rf_onnx_view *view, int64_t n);

/* Both leave the view as it is and return false if strides cannot express the result. */
bool rf_onnx_view_reshape(rf_onnx_view *view, const rf_onnx_shape *shape);
bool rf_onnx_view_broadcast(rf_onnx_view *view, const rf_onnx_shape *shape);
/* Axis i of the result is axis order[i]. */
rf_onnx_view rf_onnx_view_transpose(rf_onnx_view view, const int *order);
rf_onnx_view rf_onnx_view_slice(rf_onnx_view view, int axis, int64_t first, int64_t count);
/* The first element along that axis, `count` times. */
rf_onnx_view rf_onnx_view_repeat(rf_onnx_view view, int axis, int64_t count);

#endif
