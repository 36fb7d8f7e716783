/* What the kernels of engine/onnx/program.h's strided steps share. Reference: rf_onnx_evaluate.
 *
 * A kernel finds a value for each element of the result, and finish() passes it through the step's
 * chain of elementwise instructions. engine/onnx/launch.c writes a step's form, for which the
 * kernel is compiled, and a table of its sizes and strides.
 * Tiling:   four elements along one axis per item. That is the channels' if the result is an operand.
 * Promises: any sizes from 1; writes only the result; the same bits on every run. */
#include "../activation.glsl"
#include "../common.glsl"
#include "../operand.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint items, vector_size;
    float fill;
    uint values[8];
    layout(offset = 64) uint64_t table;
    uint64_t buffers[7]; /* the result, then the arguments */
} p;

#include "instructions.glsl"

layout(constant_id = 3) const uint RANK = 1;
layout(constant_id = 4) const uint VECTOR_AXIS = 0;
layout(constant_id = 5) const bool FULL_ITEMS = false; /* each has all four elements */
layout(constant_id = 6) const uint VIEWS = 0; /* four bits each: these */
const uint REPEATED = 1, ALIGNED = 2, OPERAND = 4, SCALED = 8;
/* Ten bits each: a code, whether it swaps its sides, and a view or else RESULT for a number. */
layout(constant_id = 7) const uint CHAIN_LENGTH = 0;
layout(constant_id = 8) const uint CHAIN_0 = 0;
layout(constant_id = 9) const uint CHAIN_3 = 0;
layout(constant_id = 10) const uint CHAIN_6 = 0;
layout(constant_id = 11) const uint CHAIN_9 = 0;
/* From 12 on, the constants are the kernel's own. */

const uint AXES = 7, RESULT = 0;
const uint FIRST_VIEW = AXES, VIEW_SIZE = 3, FIRST_NUMBER = FIRST_VIEW + 7 * VIEW_SIZE; /* uvec4s */

uint coordinates[AXES];
uint live; /* how many of the item's four elements exist */

void locate(uint item) {
    UNROLLED(i, AXES) {
        coordinates[i] = i < RANK ? item : 0;
        if (i + 1 < RANK) {
            uvec4 axis = UVEC4_AT(p.table, i); /* its size, and how to divide by that */
            uint high, low;
            umulExtended(item, axis.y, high, low);
            item = (high + item) >> axis.z;
            coordinates[i] -= item * axis.x;
        }
        if (i == VECTOR_AXIS) {
            coordinates[i] *= 4;
            live = FULL_ITEMS ? 4 : min(p.vector_size - coordinates[i], 4);
        }
    }
}

/* The item's elements of a view. An operand's index is (row << shift) + column. */
struct Place {
    uint form;
    uint64_t base;
    uint index, step;
    uint shift, stride;
    float scale;
};

bool is(Place x, uint bit) {
    return (x.form & bit) != 0;
}

Place place_of(uint view) {
    uint at = FIRST_VIEW + view * VIEW_SIZE, form = VIEWS >> 4 * view;
    uvec4 a = UVEC4_AT(p.table, at), b = UVEC4_AT(p.table, at + 1), c = UVEC4_AT(p.table, at + 2);
    uint index = a.x + a.z * coordinates[0] + a.w * coordinates[1] + b.x * coordinates[2] +
                 b.y * coordinates[3] + b.z * coordinates[4] + b.w * coordinates[5] +
                 c.x * coordinates[6];
    float scale = 1;
    if ((form & SCALED) != 0)
        scale = power_of_two(-stored_exponent(p.buffers[view]));
    return Place(form, p.buffers[view], index, a.y, c.y, c.z, scale);
}

uint eighth_of(Place x, uint index) {
    uint col = index & ((1u << x.shift) - 1);
    return eighth_at(col / PANEL * x.stride + (index >> x.shift), col % PANEL / 4);
}

/* The first element, `offset` further on. */
float load_one(Place x, uint offset) {
    uint index = x.index + offset;
    if (!is(x, OPERAND))
        return FLOAT_AT(x.base, index);
    vec2 pair = unpack_pair(UINT_AT(x.base + HEADER_BYTES, eighth_of(x, index) * 2 + index / 2 % 2));
    return (index % 2 == 0 ? pair.x : pair.y) * x.scale;
}

vec4 load(Place x, uint offset) {
    uint index = x.index + offset;
    if (is(x, ALIGNED) && is(x, OPERAND))
        return unpack_four(UVEC2_AT(x.base + HEADER_BYTES, eighth_of(x, index))) * x.scale;
    if (is(x, ALIGNED) && live == 4)
        return VEC4_AT(x.base, index / 4);
    vec4 values = vec4(load_one(x, offset));
    if (!is(x, REPEATED))
        UNROLLED(i, 3)
            if (i + 1 < live)
                values[i + 1] = load_one(x, offset + (i + 1) * x.step);
    return values;
}

void store(vec4 values) {
    Place y = place_of(RESULT);
    if (is(y, OPERAND)) {
        values = mix(vec4(0), values, lessThan(uvec4(0, 1, 2, 3), uvec4(live)));
        UVEC2_AT(y.base + HEADER_BYTES, eighth_of(y, y.index)) =
            uvec2(pack_features(values.xy), pack_features(values.zw));
        if (ITEM == 0) /* its header says that it is not scaled */
            UINT_AT(y.base, 0) = 0;
    } else if (is(y, ALIGNED) && live == 4) {
        VEC4_AT(y.base, y.index / 4) = values;
    } else {
        UNROLLED(i, 4)
            if (i < live)
                FLOAT_AT(y.base, y.index + i * y.step) = values[i];
    }
}

void finish(vec4 values) {
    UNROLLED(i, CHAIN_LENGTH) {
        uint three = i < 3 ? CHAIN_0 : i < 6 ? CHAIN_3 : i < 9 ? CHAIN_6 : CHAIN_9;
        uint instruction = three >> i % 3 * 10, view = instruction >> 7 & 7;
        vec4 other = view != RESULT ? load(place_of(view), 0)
                                    : vec4(FLOAT_AT(p.table, 4 * FIRST_NUMBER + i));
        bool swaps = (instruction & 64) != 0;
        values = execute(instruction & 63, swaps ? other : values, swaps ? values : other);
    }
    store(values);
}
