/* quantize: an operand as int8. Checked through the products that use it.
 *   result = round(rotate(x) / scale)
 * Rotation: signs are flipped at random, and each BLOCK panels get a Hadamard transform. That is
 *           orthogonal, so it cancels in a product, and it spreads an outlier over all its columns.
 * Layout:   as an operand's, with 64 columns to a panel, in an order of this kernel's own. One more
 *           panel holds each row's f32 scale. With QUAD, panels are in register order.
 * Tiling:   four threads share a row of a block, and each takes a quarter of every panel's row, so
 *           that their loads lie side by side. p.rows_per_group whole rows per workgroup.
 * Requires: panels that BLOCK divides; subgroups of at least 4. */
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

layout(constant_id = 3) const uint BLOCK = 8; /* or 4 */
layout(constant_id = 4) const bool QUAD = false;

const uint HELD = BLOCK * 2;

shared uint peaks[THREADS / 4];

vec4 values[HELD];

void load(uint row, uint first_panel, uint quarter) {
    UNROLLED(i, BLOCK) {
        uvec4 pairs = UVEC4_AT(panel_address(p.x, p.stride, first_panel + i), row * 4 + quarter);
        values[2 * i] = vec4(unpack_pair(pairs.x), unpack_pair(pairs.y));
        values[2 * i + 1] = vec4(unpack_pair(pairs.z), unpack_pair(pairs.w));
    }
}

/* Without this, what all columns share would end up in one. */
void flip_signs(uint quarter) {
    UNROLLED(i, HELD) {
        uint signs = (i / 8 * 4 + quarter + 1) * 0x9E3779B9;
        signs = (signs ^ signs >> 15) * 0x85EBCA6B;
        uvec4 flips = uvec4(signs) << (uvec4(0, 1, 2, 3) + i % 8 * 4) & 0x80000000;
        values[i] = uintBitsToFloat(floatBitsToUint(values[i]) ^ flips);
    }
}

/* Leaves the values sqrt(BLOCK * PANEL) times too large. */
void rotate(uint quarter) {
    flip_signs(quarter);
    UNROLLED(i, HELD) {
        values[i] = values[i].xxzz + values[i].yyww * vec4(1, -1, 1, -1);
        values[i] = values[i].xyxy + values[i].zwzw * vec4(1, 1, -1, -1);
    }
    UNROLLED(level, BLOCK == 8 ? 4 : 3)
        UNROLLED(i, HELD)
            if ((i & 1 << level) == 0) {
                vec4 first = values[i], second = values[i | 1 << level];
                values[i] = first + second;
                values[i | 1 << level] = first - second;
            }
    UNROLLED(level, 2) {
        uint apart = 1 << level;
        float own = (quarter & apart) == 0 ? 1 : -1;
        UNROLLED(i, HELD)
            values[i] = subgroupShuffleXor(values[i], apart) + own * values[i];
    }
}

/* Of the block, as bits, which order as magnitudes do and put a NaN above them all. The rotation
 * has spread any NaN to every value, so one of them will show it. */
uint peak_bits() {
    vec4 peak = vec4(0);
    UNROLLED(i, HELD)
        peak = max(peak, abs(values[i]));
    uint bits = floatBitsToUint(max(max(peak.x, peak.y), max(peak.z, peak.w)));
    bits = max(bits, floatBitsToUint(values[0].x) & 0x7FFFFFFF);
    bits = max(bits, subgroupShuffleXor(bits, 1));
    return max(bits, subgroupShuffleXor(bits, 2));
}

/* Adding 1.5 * 2^23 leaves the nearest integer in the low bits, faster than a conversion does. */
uint pack_bytes(vec4 values, float gain) {
    uvec4 bytes = floatBitsToUint(fma(values, vec4(gain), vec4(12582912))) & 0xFF;
    return bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
}

void store(uint row, uint first_panel, uint quarter, float peak) {
    float gain = peak > 1e-30 ? 127 / peak : 0;
    UNROLLED(i, BLOCK / 2) {
        uint64_t address = panel_address(p.result, p.stride, first_panel / 2 + i);
        uvec4 words;
        UNROLLED(j, 4)
            words[j] = pack_bytes(values[4 * i + j], gain);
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
    uint quarter = thread % 4, within = thread / 4 % p.rows_per_group;
    uint row = GROUP * p.rows_per_group + within;
    uint first_panel = thread / 4 / p.rows_per_group * BLOCK;
    bool exists = row < p.rows && first_panel < p.panels;

    if (quarter == 0)
        peaks[thread / 4] = 0;
    load(min(row, p.rows - 1), min(first_panel, p.panels - BLOCK), quarter);
    rotate(quarter);
    uint bits = peak_bits();
    barrier();
    if (exists && quarter == 0)
        atomicMax(peaks[within], bits);
    barrier();
    if (!exists)
        return;

    float peak = uintBitsToFloat(peaks[within]);
    store(row, first_panel, quarter, peak);
    if (first_panel == 0 && quarter == 0)
        FLOAT_AT(panel_address(p.result, p.stride, p.panels / 2), row) =
            peak * inversesqrt(float(BLOCK * PANEL)) / 127 * power_of_two(-stored_exponent(p.x));
}
