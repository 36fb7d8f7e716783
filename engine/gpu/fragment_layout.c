#include "engine/gpu/fragment_layout.h"

enum { DIGITS = 8, NO_BIT = 15 };
enum { GROUP_BITS = 5 }; /* of the 32 rows of w that are reordered among themselves */
enum { WORD_BITS = 4 };  /* of the 16 words in a panel's row */

static const rf_bit_map empty = ~0U, unchanged = 0x76543210;

static uint32_t log2_of(uint32_t power) {
    return (uint32_t)__builtin_ctz(power);
}

static uint32_t source(rf_bit_map map, uint32_t i) {
    return i < DIGITS ? map >> 4 * i & 15 : NO_BIT;
}

static uint32_t count(rf_bit_map map) {
    uint32_t bits = 0;
    while (source(map, bits) != NO_BIT)
        bits++;
    return bits;
}

/* Which bit of the value comes from that one of the position; the count if none does. */
static uint32_t find(rf_bit_map map, uint32_t bit) {
    uint32_t i = 0;
    while (i < count(map) && source(map, i) != bit)
        i++;
    return i;
}

static bool is_lane(uint32_t bit) {
    return bit < RF_LANE_BITS;
}

/* A full map stays as it is. */
static rf_bit_map append(rf_bit_map map, uint32_t bit) {
    return count(map) < DIGITS ? map ^ (NO_BIT ^ bit) << 4 * count(map) : map;
}

static rf_bit_map join(rf_bit_map low, rf_bit_map high) {
    for (uint32_t i = 0; i < count(high); i++)
        low = append(low, source(high, i));
    return low;
}

static rf_bit_map slice(rf_bit_map map, uint32_t first, uint32_t end) {
    rf_bit_map part = empty;
    for (uint32_t i = first; i < end; i++)
        part = append(part, source(map, i));
    return part;
}

/* The bits that come from the lane, or those that come from the index. */
static rf_bit_map bits_of(rf_bit_map map, bool lane) {
    rf_bit_map kept = empty;
    for (uint32_t i = 0; i < count(map); i++)
        if (is_lane(source(map, i)) == lane)
            kept = append(kept, source(map, i));
    return kept;
}

static rf_bit_map index_bits(rf_bit_map map) {
    return bits_of(map, false);
}

static rf_bit_map lane_bits(rf_bit_map map) {
    return bits_of(map, true);
}

static uint32_t apply(rf_bit_map map, uint32_t position) {
    uint32_t value = 0;
    for (uint32_t i = 0; i < count(map); i++)
        value |= (position >> source(map, i) & 1) << i;
    return value;
}

static bool fit(const rf_fragment_sample *seen, uint32_t lanes, uint32_t rows, uint32_t cols,
                rf_fragment_layout *layout) {
    uint32_t length = seen->length;
    if (!length || length > RF_MAX_FRAGMENT_LENGTH)
        return false;
    *layout = (rf_fragment_layout){length, empty, empty};
    for (uint32_t value = 1; value < rows || value < cols; value *= 2)
        for (uint32_t bit = 0; 1U << bit < length << RF_LANE_BITS; bit++) {
            uint32_t lane = (1U << bit) % (1 << RF_LANE_BITS), e = 1U << bit >> RF_LANE_BITS;
            if (lane < lanes && seen->elements[lane][e].row == value)
                layout->row = append(layout->row, bit);
            else if (lane < lanes && seen->elements[lane][e].col == value)
                layout->col = append(layout->col, bit);
        }
    bool fits = 1U << count(layout->row) == rows && 1U << count(layout->col) == cols &&
                1U << (count(index_bits(layout->row)) + count(index_bits(layout->col))) == length;
    for (uint32_t lane = 0; lane < lanes; lane++)
        for (uint32_t e = 0; e < length; e++) {
            uint32_t position = e << RF_LANE_BITS | lane;
            fits &= seen->elements[lane][e].row == apply(layout->row, position) &&
                    seen->elements[lane][e].col == apply(layout->col, position);
        }
    return fits;
}

bool rf_matrix_layout_fit(const rf_fragment_sample seen[RF_FRAGMENT_USES],
                          rf_matrix_layout *layout) {
    rf_fragment_shape s = layout->shape;
    return fit(&seen[RF_LEFT], layout->lanes, s.m, s.k, &layout->uses[RF_LEFT]) &&
           fit(&seen[RF_RIGHT], layout->lanes, s.n, s.k, &layout->uses[RF_RIGHT]) &&
           fit(&seen[RF_SUMS], layout->lanes, s.m, s.n, &layout->uses[RF_SUMS]);
}

/* The axis of several fragments in a row, whose elements are numbered on from one to the next. */
static rf_bit_map extend(rf_bit_map axis, uint32_t length, uint32_t bits) {
    for (uint32_t bit = RF_LANE_BITS + log2_of(length); count(axis) < bits; bit++)
        axis = append(axis, bit);
    return axis;
}

/* The same map for an index that counts only the values which a lane has, in rising order. */
static rf_bit_map renumber(rf_bit_map map) {
    rf_bit_map result = empty;
    for (uint32_t i = 0, next = RF_LANE_BITS; i < count(map); i++)
        result = append(result, is_lane(source(map, i)) ? source(map, i) : next++);
    return result;
}

/* An order says which bit of a coordinate in the matrix each bit of the one in memory is. */
static rf_bit_map reorder(rf_bit_map axis, rf_bit_map order) {
    rf_bit_map result = empty;
    for (uint32_t i = 0; i < count(axis); i++)
        result = append(result, source(axis, source(order, i)));
    return result;
}

/* The order that has the axis read as `wanted`, which has the same bits. */
static rf_bit_map order_for(rf_bit_map axis, rf_bit_map wanted) {
    rf_bit_map order = empty;
    for (uint32_t i = 0; i < count(wanted); i++)
        order = append(order, find(axis, source(wanted, i)));
    return order;
}

/* Gives each lane runs of up to 2^bits neighbours, and lays the lanes' runs side by side. */
static rf_bit_map order_in_runs(rf_bit_map axis, uint32_t bits) {
    rf_bit_map own = index_bits(axis);
    return order_for(axis,
                     join(join(slice(own, 0, bits), lane_bits(axis)), slice(own, bits, DIGITS)));
}

static bool has_runs_of_four(rf_bit_map axis) {
    return !is_lane(source(axis, 0)) && !is_lane(source(axis, 1));
}

/* The order of keys that leaves each lane the scores which it needs as x of the next product.
 * Where lanes hold copies of x, each gets a part, and they must be the subgroup's halves or
 * quarters. Empty if there is no such order. */
static rf_bit_map order_of_keys(rf_bit_map scores, rf_bit_map x, uint32_t lanes) {
    rf_bit_map own = index_bits(scores), wanted = empty;
    uint32_t copy_bits = count(lane_bits(scores)) - count(lane_bits(x));
    for (uint32_t i = 0, taken = 0; i < count(x); i++) {
        uint32_t bit = source(x, i);
        if (!is_lane(bit)) {
            bit = taken < count(own) ? source(own, taken)
                                     : log2_of(lanes) - copy_bits + taken - count(own);
            taken++;
        }
        if (find(scores, bit) == count(scores) || find(wanted, bit) < count(wanted))
            return empty;
        wanted = append(wanted, bit);
    }
    return order_for(scores, wanted);
}

/* `depth` spans a panel, in the order of memory. */
static rf_operand_layout describe_operand(rf_fragment_layout fragment, rf_bit_map depth) {
    uint32_t inner_bits = count(depth) - WORD_BITS;
    rf_bit_map words = slice(depth, inner_bits, DIGITS);
    rf_bit_map own_words = join(index_bits(fragment.row), index_bits(words));
    return (rf_operand_layout){fragment.length,
                               .rows = 1U << count(index_bits(fragment.row)),
                               .words = 1U << count(index_bits(words)),
                               .row = renumber(fragment.row),
                               .word = renumber(words),
                               .element = join(slice(depth, 0, inner_bits), own_words)};
}

static rf_bit_map in_rising_order(rf_bit_map lanes) {
    rf_bit_map sorted = empty;
    for (uint32_t bit = 0; is_lane(bit); bit++)
        if (find(lanes, bit) < count(lanes))
            sorted = append(sorted, bit);
    return sorted;
}

static void describe_sums(rf_product_layout *layout, rf_bit_map rows, rf_bit_map cols) {
    rf_bit_map own = join(index_bits(rows), index_bits(cols));
    layout->sums.rows = 1U << count(index_bits(rows));
    layout->sums.cols = 1U << count(index_bits(cols));
    layout->sums.row = renumber(rows);
    layout->sums.col = renumber(cols);
    layout->sums.element = empty;
    for (uint32_t i = 0; i < count(own); i++)
        layout->sums.element =
            append(layout->sums.element, RF_LANE_BITS + find(own, RF_LANE_BITS + i));
}

static bool is_addressable(rf_operand_layout operand, uint32_t per_word) {
    return 1U << count(operand.element) == operand.rows * operand.words * per_word;
}

static bool derive(const rf_matrix_layout *matrices, rf_product product, bool x_is_left,
                   rf_product_layout *layout) {
    rf_fragment_layout x = matrices->uses[x_is_left ? RF_LEFT : RF_RIGHT];
    rf_fragment_layout w = matrices->uses[x_is_left ? RF_RIGHT : RF_LEFT];
    rf_fragment_layout sums = matrices->uses[RF_SUMS];
    bool int8 = product == RF_INT8_PRODUCT, attention = product == RF_ATTENTION_PRODUCT;

    /* A product may sum in any order. So the operand that is read from plain rows most often gets
     * 16 bytes in a row, and the other follows it. The int8 kernel has x loaded by the driver. */
    uint32_t per_word = int8 ? 4 : 2, depth_bits = WORD_BITS + log2_of(per_word);
    rf_bit_map x_depth = extend(x.col, x.length, depth_bits);
    rf_bit_map w_depth = extend(w.col, w.length, depth_bits);
    rf_bit_map depth_order = int8 ? unchanged : order_in_runs(attention ? w_depth : x_depth, 3);
    x_depth = reorder(x_depth, depth_order);
    w_depth = reorder(w_depth, depth_order);

    /* The rows of w may come in any order too, which becomes that of the sums' columns. */
    rf_bit_map rows = x_is_left ? sums.row : sums.col;
    rf_bit_map cols = extend(x_is_left ? sums.col : sums.row, sums.length, GROUP_BITS);
    rf_bit_map col_order =
        attention ? order_of_keys(cols, x_depth, matrices->lanes) : order_in_runs(cols, 2);
    if (col_order == empty)
        return false;
    cols = reorder(cols, col_order);

    *layout =
        (rf_product_layout){matrices->lanes, matrices->shape, x_is_left,
                            .x = describe_operand(x, x_depth), .w = describe_operand(w, w_depth)};
    layout->w.row = reorder(renumber(extend(w.row, w.length, GROUP_BITS)), col_order);
    layout->packed_lane = in_rising_order(join(lane_bits(w.row), lane_bits(layout->w.word)));
    describe_sums(layout, rows, cols);

    bool suits_all = sums.length * matrices->lanes == matrices->shape.m * matrices->shape.n &&
                     has_runs_of_four(cols) && is_addressable(layout->x, per_word) &&
                     is_addressable(layout->w, per_word);
    if (attention)
        return suits_all && layout->x.row == layout->sums.row && has_runs_of_four(x_depth) &&
               has_runs_of_four(w_depth) && layout->x.rows * layout->x.words >= 4;
    return suits_all && layout->w.rows * layout->w.words >= 4 &&
           (int8 || has_runs_of_four(x_depth));
}

bool rf_product_layout_derive(const rf_matrix_layout *matrices, rf_product product,
                              rf_product_layout *layout) {
    return (product == RF_ATTENTION_PRODUCT && derive(matrices, product, true, layout)) ||
           derive(matrices, product, false, layout);
}
