/* grid_sample: x at the points that a grid gives, from -1 to 1. Contract: step.glsl. */
#version 460
#include "step.glsl"

const uint ZEROS = 0, BORDER = 1, REFLECTION = 2; /* rf_onnx_grid_padding */

layout(constant_id = 12) const uint TAPS = 1; /* to a side: 1 for nearest, 2 linear and 4 cubic */
layout(constant_id = 13) const uint PADDING = ZEROS;
layout(constant_id = 14) const bool ALIGNS_CORNERS = false;

vec2 padded(vec2 at, vec2 size) {
    if (PADDING == REFLECTION) {
        float margin = ALIGNS_CORNERS ? 0 : 0.5;
        vec2 span = max(size - 1 + 2 * margin, 1);
        at = span - abs(mod(at + margin, 2 * span) - span) - margin;
    }
    return PADDING == ZEROS ? at : clamp(at, vec2(0), size - 1);
}

float weight_at(float apart) {
    const float A = -0.75;
    float d = abs(apart);
    if (TAPS < 4)
        return TAPS == 1 ? 1 : 1 - d;
    return d <= 1 ? ((A + 2) * d - (A + 3)) * d * d + 1 : A * (((d - 5) * d + 8) * d - 4);
}

void main() {
    if (ITEM >= p.items)
        return;
    locate(ITEM);
    Place x = place_of(1), grid = place_of(2);
    vec2 size = vec2(p.values[3], p.values[4]);
    vec2 unit = (vec2(load_one(grid, 0), load_one(grid, p.values[7])) + 1) / 2;
    precise vec2 at = ALIGNS_CORNERS ? unit * (size - 1) : unit * size - 0.5;
    if (TAPS < 4)
        at = padded(at, size);
    vec2 first = TAPS == 1 ? roundEven(at) : floor(at) - float(TAPS / 2 - 1);

    vec4 total = vec4(0);
    UNROLLED(i, TAPS)
        UNROLLED(j, TAPS) {
            vec2 tap = first + vec2(j, i), from = round(padded(tap, size));
            if (all(greaterThanEqual(from, vec2(0))) && all(lessThan(from, size)))
                total += weight_at(tap.x - at.x) * weight_at(tap.y - at.y) *
                         load(x, uint(from.x) * p.values[5] + uint(from.y) * p.values[6]);
        }
    finish(total);
}
