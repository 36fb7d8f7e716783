/* The quad layout, which layout_probe.comp looks for at start-up: 16 x 16 fragments times 16 x 8
 * ones on 32 lanes, where each quad of 4 lanes shares its rows. With r = QUAD and c = 2 * PLACE,
 * a lane's elements are pairs of neighbouring columns, starting at
 *     left operand              [r][c], [r][c + 8], [r + 8][c], [r + 8][c + 8]
 *     right operand, transposed [r][c], [r][c + 8]
 *     sums                      [r][c], [r + 8][c]
 *
 * Knowing this, a lane fills its fragments from 16-byte loads with no shared memory and no barrier.
 * A product does not care in which order its columns are summed, so a lane simply takes columns
 * 8 * PLACE to 8 * PLACE + 7 of a panel's row: the first four for step 0, the others for step 1. */
#define QUAD (LANE / 4)
#define PLACE (LANE % 4)

#define Left LEFT(16, 16)
#define Right RIGHT(16, 8)
#define Sums SUMS(16, 8)

#define FILL(fragment, words, count)                                                               \
    UNROLLED(word_, count) {                                                                       \
        element_pair pair_ = UNPACK_PAIR((words)[word_]);                                          \
        fragment[2 * word_] = pair_.x;                                                             \
        fragment[2 * word_ + 1] = pair_.y;                                                         \
    }

/* The words are in the order of the device's registers, so that a load needs no moves: x and z are
 * of the lane's first row, y and w of its second. */
Left left_of(uvec4 words) {
    Left fragment;
    FILL(fragment, words.xzyw, 4)
    return fragment;
}

/* One step's half of the lane's 16 bytes of a row. */
Right right_of(uvec4 row, uint step) {
    Right fragment;
    FILL(fragment, step == 0 ? row.xy : row.zw, 2)
    return fragment;
}
