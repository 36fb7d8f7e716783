/* split_corners: the input of a halving convolution. Checked through that convolution.
 * Layout:   an operand of four images, one after another, each with one corner of every 2 x 2
 *           pixels of x, and a border of zeros on the right and at the bottom.
 * Tiling:   four columns of one row per thread. */
#version 460
#include "common.glsl"
#include "operand.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint width, height, cols, stride; /* of the result */
    layout(offset = 64) uint64_t result;
    uint64_t x;
} p;

#include "output.glsl"

void main() {
    uint runs = output_cols(p.cols) / 4, row = ITEM / runs, at = ITEM % runs;
    uint line = row / (p.width + 1), corner = line / (p.height + 1);
    if (!start_output() || corner >= 4)
        return;

    uint y = line % (p.height + 1), x = row % (p.width + 1), pitch = pitch_of(p.cols);
    uint source = (2 * y + corner / 2) * 2 * p.width + 2 * x + corner % 2;
    vec4 values = vec4(0);
    if (y < p.height && x < p.width && at < pitch)
        values = VEC4_AT(p.x, source * pitch + at);
    put(row, at * 4, p.stride, values);
    finish_output();
}
