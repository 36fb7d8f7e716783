/* Cooperative matrices of the tier's 16-bit type, with f32 sums. A kernel that includes this is
 * compiled with and without BF16_FRAGMENTS. With INT8_FRAGMENTS they are int8, with int32 sums. */
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require

#if defined(INT8_FRAGMENTS)
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#define element int8_t
#define sum_type int
#elif defined(BF16_FRAGMENTS)
#extension GL_EXT_bfloat16 : require
#define element bfloat16_t
#define sum_type float
#define element_pair bf16vec2
#define UNPACK_PAIR(word) uintBitsToBFloat16EXT(unpackUint2x16(word))
#else
#define element float16_t
#define sum_type float
#define element_pair f16vec2
#define UNPACK_PAIR(word) unpackFloat2x16(word)
#endif

#define LEFT(m, k) coopmat<element, gl_ScopeSubgroup, m, k, gl_MatrixUseA>
#define RIGHT(k, n) coopmat<element, gl_ScopeSubgroup, k, n, gl_MatrixUseB>
#define SUMS(m, n) coopmat<sum_type, gl_ScopeSubgroup, m, n, gl_MatrixUseAccumulator>
#define FLOATS(m, n) coopmat<float, gl_ScopeSubgroup, m, n, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor

#define LANE gl_SubgroupInvocationID
