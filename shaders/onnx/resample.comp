/* resample: combines the taps that two tables list along two axes of x. Contract: step.glsl.
 * Data: a tap is an index, negative for none, and a weight. With no tap the result is p.fill. */
#version 460
#include "step.glsl"

const uint SUM = 0, LARGEST = 1, FILTERED = 2; /* rf_onnx_resampling */

layout(constant_id = 12) const uint MODE = SUM;
/* The taps along each axis, if they are few. Then their loads overlap. */
layout(constant_id = 13) const uint FEW_DOWN = 0;
layout(constant_id = 14) const uint FEW_ACROSS = 0;

Place x, rows, cols, weights;
vec4 total = vec4(MODE == LARGEST ? -INFINITY : 0);
bool found = false;

vec2 tap_of(Place table, uint n) {
    return uintBitsToFloat(UVEC2_AT(table.base, table.index / 2 + n));
}

void add_tap(uint i, uint j) {
    vec2 row = tap_of(rows, i), col = tap_of(cols, j);
    bool exists = row.x >= 0 && col.x >= 0;
    vec4 values = vec4(MODE == LARGEST ? -INFINITY : 0);
    if (exists)
        values = load(x, uint(row.x) * p.values[3] + uint(col.x) * p.values[4]);
    if (MODE == FILTERED)
        values *= load(weights, i * p.values[5] + j * p.values[6]);
    total = MODE == LARGEST ? maximum(total, values) : total + row.y * col.y * values;
    found = found || exists;
}

void main() {
    if (ITEM >= p.items)
        return;
    locate(ITEM);
    x = place_of(1);
    rows = place_of(2);
    cols = place_of(3);
    if (MODE == FILTERED)
        weights = place_of(4);
    UNROLLED(i, FEW_DOWN)
        UNROLLED(j, FEW_ACROSS)
            add_tap(i, j);
    if (FEW_DOWN == 0)
        ROLLED(i, p.values[1])
            ROLLED(j, p.values[2])
                add_tap(i, j);
    finish(found ? total : vec4(p.fill));
}
