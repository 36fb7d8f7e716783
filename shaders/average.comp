/* average: means over blocks of frames, pixels and channels. Reference: rf_average_ref.
 * A frame at address 0 is all zeros.
 * Tiling: one value of the result per thread. */
#version 460
#include "common.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, cols, width; /* of the result */
    uint inputs, frame_count, side;
    layout(offset = 64) uint64_t result;
    uint64_t frames[2];
} p;

void main() {
    uint row = ITEM / round_up(p.cols, 4), col = ITEM % round_up(p.cols, 4);
    if (row >= p.rows)
        return;

    uint area = p.side * p.side, block = p.frame_count * area, run = p.inputs * block / p.cols;
    uint first_pixel = (row / p.width * p.side * p.width + row % p.width) * p.side;
    float sum = 0;
    for (uint i = col * run; col < p.cols && i < (col + 1) * run; i++) {
        uint64_t x = i % block < area ? p.frames[0] : p.frames[1];
        uint pixel = first_pixel + i % area / p.side * p.side * p.width + i % p.side;
        if (x != 0)
            sum += FLOAT_AT(x, pixel * round_up(p.inputs, 4) + i / block);
    }
    FLOAT_AT(p.result, ITEM) = sum / float(run);
}
