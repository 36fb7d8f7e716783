/* Which lane holds which element of a cooperative matrix, and what follows from that for the quad
 * kernels. shaders/quad_layout.glsl is the other side of this contract. All functions are pure. */
#ifndef RF_ENGINE_GPU_FRAGMENT_LAYOUT_H
#define RF_ENGINE_GPU_FRAGMENT_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

/* A cooperative matrix product multiplies m x k by k x n. */
typedef struct {
    uint32_t m, n, k;
} rf_fragment_shape;

/* Picks bits out of a position, which is a lane's number plus 64 times an index. Hex digit i says
 * which of them becomes bit i of the value. Past the value's last bit, the digits are F. */
typedef uint32_t rf_bit_map;

enum { RF_LANE_BITS = 6 };

typedef enum { RF_LEFT, RF_RIGHT, RF_SUMS, RF_FRAGMENT_USES } rf_fragment_use;

/* Where a lane's elements lie in the matrix. A right operand is taken as transposed, n x k. */
typedef struct {
    uint32_t length; /* elements per lane */
    rf_bit_map row, col;
} rf_fragment_layout;

typedef struct {
    uint32_t lanes;
    rf_fragment_shape shape;
    rf_fragment_layout uses[RF_FRAGMENT_USES];
} rf_matrix_layout;

enum { RF_MAX_FRAGMENT_LENGTH = 32 };

/* What a probe saw of one use. */
typedef struct {
    uint32_t length;
    struct {
        uint32_t row, col;
    } elements[1 << RF_LANE_BITS][RF_MAX_FRAGMENT_LENGTH];
} rf_fragment_sample;

/* Completes a layout that has its lanes and shape. False unless bit maps describe every element
 * that was seen, and those cover the matrices. Lanes may hold copies of each other's elements. */
bool rf_matrix_layout_fit(const rf_fragment_sample seen[RF_FRAGMENT_USES],
                          rf_matrix_layout *layout);

typedef enum { RF_GEMM_PRODUCT, RF_INT8_PRODUCT, RF_ATTENTION_PRODUCT, RF_PRODUCTS } rf_product;

typedef struct {
    uint32_t length, rows, words;
    rf_bit_map row, word, element;
} rf_operand_layout;

/* The specialization constants of shaders/quad_layout.glsl, in order. That describes them. */
typedef struct {
    uint32_t lanes;
    rf_fragment_shape shape;
    uint32_t x_is_left;
    rf_operand_layout x, w;
    rf_bit_map packed_lane;
    struct {
        uint32_t rows, cols;
        rf_bit_map row, col, element;
    } sums;
} rf_product_layout;

/* False if the kernels of that product cannot work with such matrices. */
bool rf_product_layout_derive(const rf_matrix_layout *matrices, rf_product product,
                              rf_product_layout *layout);

#endif
