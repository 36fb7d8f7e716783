/* The quad layout, which layout_probe.comp looks for at start-up: 16 x 16 x 16 fragments on 32
 * lanes, where each quad of 4 lanes shares two rows. Element e of lane 4 * QUAD + PLACE is
 *     row QUAD + 8 * (e / 4),   column 2 * PLACE + e % 2 + 8 * (e / 2 % 2)
 * of a left operand or of the sums, and the same of a transposed right operand.
 *
 * Knowing this, a lane fills its fragments from 16-byte loads with no shared memory and no barrier.
 * A product does not care in which order its columns are summed, so a lane simply takes columns
 * 8 * PLACE to 8 * PLACE + 7 of a panel's row: the first four for step 0, the others for step 1. */
#define QUAD (LANE / 4)
#define PLACE (LANE % 4)

#define Left LEFT(16, 16)
#define Right RIGHT(16, 16)
#define Sums SUMS(16, 16)

#define FILL(fragment, words)                                                                      \
    UNROLLED(word_, 4) {                                                                           \
        element_pair pair_ = UNPACK_PAIR((words)[word_]);                                          \
        fragment[2 * word_] = pair_.x;                                                             \
        fragment[2 * word_ + 1] = pair_.y;                                                         \
    }

/* Words 0 and 1 are the lane's first row, 2 and 3 its second. */
Left left_of(uvec4 words) {
    Left fragment;
    FILL(fragment, words)
    return fragment;
}

Right right_of(uvec4 words) {
    Right fragment;
    FILL(fragment, words)
    return fragment;
}

/* One step's words, from the lane's 16 bytes of each of its two rows. */
uvec4 step_words(uvec4 first_row, uvec4 second_row, uint step) {
    return step == 0 ? uvec4(first_row.xy, second_row.xy) : uvec4(first_row.zw, second_row.zw);
}
