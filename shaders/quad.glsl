/* The quad layout, which layout_probe.comp looks for at start-up: 16 x 16 x 16 fragments on 32
 * lanes, where each quad of 4 lanes shares two rows. Element e of lane 4 * QUAD + PLACE is
 *     row QUAD + 8 * (e / 4),   column 2 * PLACE + e % 2 + 8 * (e / 2 % 2)
 * of a left operand or of the sums, and the same of a transposed right operand. An int8 operand is
 * 32 deep, and has two neighbours in the place of each of those elements.
 *
 * Knowing this, a lane fills its fragments from 16-byte loads with no shared memory and no barrier.
 * A product does not care in which order its columns are summed, so a lane simply takes columns
 * 8 * PLACE to 8 * PLACE + 7 of a panel's row: the first four for step 0, the others for step 1. */
#define QUAD (LANE / 4)
#define PLACE (LANE % 4)

#define Left LEFT(16, DEPTH)
#define Right RIGHT(DEPTH, 16)
#define Sums SUMS(16, 16)

/* An array of sums seen as runs of 8 columns. Of a run a lane has four elements: two of its first
 * row, then two of its second. */
#define RUN_ELEMENT(sums, run, e) sums[(run) / 2][(e) / 2 * 4 + (run) % 2 * 2 + (e) % 2]

#ifdef INT8_FRAGMENTS
#define DEPTH 32
/* Of the forms that were tried, shifting into a zeroed fragment takes the fewest instructions. */
#define FILL(fragment, words)                                                                      \
    UNROLLED(byte_, 16)                                                                            \
        fragment[byte_] = int8_t((words)[byte_ / 4] >> byte_ % 4 * 8);
#else
#define DEPTH 16
#define FILL(fragment, words)                                                                      \
    UNROLLED(word_, 4) {                                                                           \
        element_pair pair_ = UNPACK_PAIR((words)[word_]);                                          \
        fragment[2 * word_] = pair_.x;                                                             \
        fragment[2 * word_ + 1] = pair_.y;                                                         \
    }
#endif

/* One step's words, from the lane's 16 bytes of each of its two rows. */
uvec4 step_words(uvec4 first_row, uvec4 second_row, uint step) {
    return step == 0 ? uvec4(first_row.xy, second_row.xy) : uvec4(first_row.zw, second_row.zw);
}

/* The words are in the order of the device's registers, so that a load needs no moves: x and z are
 * of the lane's first row, y and w of its second. */
Left left_of(uvec4 words) {
    Left fragment = Left(0);
    FILL(fragment, words.xzyw)
    return fragment;
}

Right right_of(uvec4 first_row, uvec4 second_row, uint step) {
    Right fragment = Right(0);
    FILL(fragment, step_words(first_row, second_row, step))
    return fragment;
}
