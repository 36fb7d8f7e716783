/* Which lane holds what, in a product x * transpose(w) of cooperative matrices. The constants come
 * from the layout that the device showed at start-up: see engine/gpu/fragment_layout.h. A kernel
 * defines PRODUCT first, as one of the three below.
 *
 * Of a fragment's rows of one panel, a lane has ROWS rows, and WORDS words of each. It keeps them
 * in an array with the row changing first, which is the order of every known device's registers.
 * They fill one fragment for each step along the panel. The rows of w come in groups of 32, in an
 * order that leaves a lane four columns of the sums in a row.
 *
 * A map gives a part by lane and a part by index, which add up:
 *     X_ROW, W_ROW          index: one of the lane's rows, in w of a whole group
 *     X_WORD, W_WORD        index: one of its words of a row. Gives the word of the panel's row
 *     X_ELEMENT, W_ELEMENT  index: step * LENGTH + element. Gives the place in the lane's array,
 *                           counted in elements. By lane, it moves only within a word
 *     PACKED_LANE           numbers the lanes that have different words of w
 *     SUMS_ROW, SUMS_COL    index: one of the lane's rows, or of its columns of a group
 *     SUMS_ELEMENT          index: column * SUMS_ROWS + row. Gives fragment * length + element */
#define GEMM_PRODUCT 32
#define INT8_PRODUCT 64
#define ATTENTION_PRODUCT 96

#define LAYOUT_CONSTANT(index, name, usual)                                                        \
    layout(constant_id = PRODUCT + index) const uint name = usual
LAYOUT_CONSTANT(0, LANES, 32);
LAYOUT_CONSTANT(1, M, 16);
LAYOUT_CONSTANT(2, N, 16);
LAYOUT_CONSTANT(3, K, 16);
LAYOUT_CONSTANT(4, X_IS_LEFT, 0);
LAYOUT_CONSTANT(5, X_LENGTH, 8);
LAYOUT_CONSTANT(6, X_ROWS, 2);
LAYOUT_CONSTANT(7, X_WORDS, 4);
LAYOUT_CONSTANT(8, X_ROW, ~0u);
LAYOUT_CONSTANT(9, X_WORD, ~0u);
LAYOUT_CONSTANT(10, X_ELEMENT, ~0u);
LAYOUT_CONSTANT(11, W_LENGTH, 8);
LAYOUT_CONSTANT(12, W_ROWS, 2);
LAYOUT_CONSTANT(13, W_WORDS, 4);
LAYOUT_CONSTANT(14, W_ROW, ~0u);
LAYOUT_CONSTANT(15, W_WORD, ~0u);
LAYOUT_CONSTANT(16, W_ELEMENT, ~0u);
LAYOUT_CONSTANT(17, PACKED_LANE, ~0u);
LAYOUT_CONSTANT(18, SUMS_ROWS, 2);
LAYOUT_CONSTANT(19, SUMS_COLS, 8);
LAYOUT_CONSTANT(20, SUMS_ROW, ~0u);
LAYOUT_CONSTANT(21, SUMS_COL, ~0u);
LAYOUT_CONSTANT(22, SUMS_ELEMENT, ~0u);

const uint X_HEIGHT = X_IS_LEFT != 0 ? M : N, W_HEIGHT = X_IS_LEFT != 0 ? N : M;
const uint X_SIZE = X_ROWS * X_WORDS, W_SIZE = W_ROWS * W_WORDS;
const uint GROUP_FRAGMENTS = PANEL / W_HEIGHT;

#define EACH_BIT(term)                                                                             \
    (term(0) | term(1) | term(2) | term(3) | term(4) | term(5) | term(6) | term(7))

uint mapped(uint map, uint position) {
#define GATHERED(i) (position >> (map >> 4 * i & 15) & 1) << i
    return EACH_BIT(GATHERED);
}

uint by_index(uint map, uint index) {
    return mapped(map, index << 6 & 0x7FFF);
}

/* The lowest lane that has the value, and its index there. */
uvec2 holder_of(uint map, uint value) {
#define SCATTERED(i) (value >> i & 1) << (map >> 4 * i & 15)
    uint position = EACH_BIT(SCATTERED);
    return uvec2(position & 63, position >> 6);
}

/* Packed weights hold the lanes' arrays, fragment by fragment, with the lanes changing after every
 * four words. So each load of a subgroup reads one piece of memory. */
const uint PACKED_LANES = W_HEIGHT * 16 / W_SIZE;

/* Where a row's word goes, in a panel of them. */
uint packed_word(uint row, uint word) {
    uvec2 of_row = holder_of(W_ROW, row % PANEL), of_word = holder_of(W_WORD, word);
    uint fragment = row / PANEL * GROUP_FRAGMENTS + of_row.y / W_ROWS;
    uint i = fragment * W_SIZE + of_word.y * W_ROWS + of_row.y % W_ROWS;
    return (i / 4 * PACKED_LANES + mapped(PACKED_LANE, of_row.x | of_word.x)) * 4 + i % 4;
}
