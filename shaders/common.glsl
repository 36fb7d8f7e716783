/* What every kernel shares; engine/gpu/kernel.h is the other side of this contract.
 *
 * Workgroups and dispatches are one-dimensional. Memory is reached by 64-bit address alone. Push
 * constants are a Dispatch, then the kernel's values, then from byte 64 its addresses.
 *
 * A tensor is f32 rows. Each is padded with zeros to a whole number of vec4s: its pitch. */
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

layout(constant_id = 0) const uint THREADS = 1;
layout(local_size_x_id = 0) in;

struct Dispatch {
    uint first_group;
    bool redo; /* see output.glsl */
};

#define GROUP (p.dispatch.first_group + gl_WorkGroupID.x)
#define THREAD gl_LocalInvocationID.x
#define ITEM (GROUP * THREADS + THREAD)
#define UNROLLED(i, count) [[unroll]] for (uint i = 0; i < (count); i++)
/* For long bodies, which a software driver would take minutes to compile unrolled. */
#define ROLLED(i, count) [[dont_unroll]] for (uint i = 0; i < (count); i++)

/* Unrolled, but for a software driver, which would take minutes to compile that. It gets a stride
 * that it cannot know to be 1. */
layout(constant_id = 17) const bool SOFTWARE = false;
#define EACH(i, count)                                                                             \
    [[unroll]] for (uint i = 0; i < (count); i += SOFTWARE ? gl_NumWorkGroups.y : 1)

#define REFERENCE(Name, type, alignment)                                                           \
    layout(buffer_reference, std430, buffer_reference_align = alignment) buffer Name {             \
        type value;                                                                                \
    }
REFERENCE(UintRef, uint, 4);
REFERENCE(Uvec2Ref, uvec2, 8);
REFERENCE(Uvec4Ref, uvec4, 16);
REFERENCE(FloatRef, float, 4);
REFERENCE(Vec4Ref, vec4, 16);

/* Elements of arrays that may be longer than 2 GiB; all can be assigned to. */
#define UINT_AT(base, index) UintRef((base) + uint64_t(index) * 4).value
#define UVEC2_AT(base, index) Uvec2Ref((base) + uint64_t(index) * 8).value
#define UVEC4_AT(base, index) Uvec4Ref((base) + uint64_t(index) * 16).value
#define FLOAT_AT(base, index) FloatRef((base) + uint64_t(index) * 4).value
#define VEC4_AT(base, index) Vec4Ref((base) + uint64_t(index) * 16).value

uint ceil_div(uint value, uint unit) {
    return (value + unit - 1) / unit;
}

uint round_up(uint value, uint unit) {
    return ceil_div(value, unit) * unit;
}

/* A product leaves its last rows in the cache, and the next one begins with its first. So a kernel
 * between them takes the rows backwards. An index past the end stays so. */
uint last_first(uint index, uint count) {
    return index < count ? count - 1 - index : index;
}

/* In vec4s. */
uint pitch_of(uint cols) {
    return ceil_div(cols, 4);
}
