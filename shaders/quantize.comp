/* quantize: an operand as int8. Checked through the products that use it.
 *   result = round(rotate(x) / scale)
 * Rotation: signs are flipped at random, and each LANES panels get a Hadamard transform. That is
 *           orthogonal, so it cancels in a product, and it spreads an outlier over all its columns.
 * Layout:   as an operand's, with 64 columns to a panel. One more holds each row's f32 scale.
 *           With QUAD, panels are in register order.
 * Tiling:   a thread per row of a panel; p.rows_per_group whole rows per workgroup.
 * Requires: panels that LANES divides; subgroups of at least LANES. */
#version 460
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#include "common.glsl"
#include "operand.glsl"

layout(push_constant) uniform Arguments {
    Dispatch dispatch;
    uint rows, panels, stride; /* of x */
    uint rows_per_group;
    layout(offset = 64) uint64_t result;
    uint64_t x;
} p;

layout(constant_id = 3) const uint LANES = 8; /* or 4 */
layout(constant_id = 4) const bool QUAD = false;

shared uint peaks[THREADS];

vec4 values[PANEL / 4];

void load(uint row, uint panel) {
    uint64_t address = panel_address(p.x, p.stride, panel) + row * ROW_BYTES;
    UNROLLED(i, 4) {
        uvec4 pairs = UVEC4_AT(address, i);
        values[2 * i] = vec4(unpack_pair(pairs.x), unpack_pair(pairs.y));
        values[2 * i + 1] = vec4(unpack_pair(pairs.z), unpack_pair(pairs.w));
    }
}

/* Without this, what all columns share would end up in one. */
void flip_signs(uint place) {
    uint signs = (place + 1) * 0x9E3779B9;
    signs = (signs ^ signs >> 15) * 0x85EBCA6B;
    UNROLLED(i, 8) {
        uvec4 flips = uvec4(signs) << (uvec4(0, 1, 2, 3) + 4 * i) & 0x80000000;
        values[i] = uintBitsToFloat(floatBitsToUint(values[i]) ^ flips);
    }
}

/* Leaves the values sqrt(LANES * PANEL) times too large. */
void rotate(uint place) {
    flip_signs(place);
    UNROLLED(i, 8) {
        values[i] = values[i].xxzz + values[i].yyww * vec4(1, -1, 1, -1);
        values[i] = values[i].xyxy + values[i].zwzw * vec4(1, 1, -1, -1);
    }
    UNROLLED(level, 3)
        UNROLLED(i, 8)
            if ((i & 1 << level) == 0) {
                vec4 first = values[i], second = values[i | 1 << level];
                values[i] = first + second;
                values[i | 1 << level] = first - second;
            }
    UNROLLED(level, LANES == 8 ? 3 : 2) {
        uint apart = 1 << level;
        float own = (place & apart) == 0 ? 1 : -1;
        UNROLLED(i, 8)
            values[i] = subgroupShuffleXor(values[i], apart) + own * values[i];
    }
}

/* As bits, which order as magnitudes do and put a NaN above them all. */
uint peak_bits() {
    uvec4 peak = uvec4(0);
    UNROLLED(i, 8)
        peak = max(peak, floatBitsToUint(values[i]) & 0x7FFFFFFF);
    return max(max(peak.x, peak.y), max(peak.z, peak.w));
}

void store(uint row, uint panel, float peak) {
    uint64_t address = panel_address(p.result, p.stride, panel / 2);
    float gain = peak > 1e-30 ? 1 / peak : 0;
    UNROLLED(i, 2) {
        uvec4 words;
        UNROLLED(j, 4)
            words[j] = packSnorm4x8(values[4 * i + j] * gain);
        uint quarter = panel % 2 * 2 + i;
        if (QUAD) /* x is loaded in its own order, so each word goes where a fragment expects it */
            UNROLLED(j, 4)
                UINT_AT(address + register_order(row, j * 2 + quarter / 2) * 16,
                        quarter % 2 * 2 + row % 2) = words[j];
        else
            UVEC4_AT(address, row * 4 + quarter) = words;
    }
}

void main() {
    uint thread = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
    uint place = thread % LANES, within = thread / LANES % p.rows_per_group;
    uint row = GROUP * p.rows_per_group + within;
    uint panel = thread / LANES / p.rows_per_group * LANES + place;
    bool exists = row < p.rows && panel < p.panels;

    peaks[thread] = 0;
    load(min(row, p.rows - 1), min(panel, p.panels - 1));
    rotate(place);
    barrier();
    if (exists)
        atomicMax(peaks[within], peak_bits());
    barrier();
    if (!exists)
        return;

    float peak = uintBitsToFloat(peaks[within]);
    store(row, panel, peak);
    if (panel == 0)
        FLOAT_AT(panel_address(p.result, p.stride, p.panels / 2), row) =
            peak * inversesqrt(float(LANES * PANEL)) / 127 * power_of_two(-stored_exponent(p.x));
}
