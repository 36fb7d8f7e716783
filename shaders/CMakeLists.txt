# Compiles each kernel to SPIR-V or PTX and embeds it as the rf_shader rf_shader_<name>, which the
# generated shaders/shaders.h declares.
find_program(GLSLANG glslang)
find_program(PTX_CLANG NAMES clang-19 clang-20 clang-21)
if(NOT GLSLANG OR NOT PTX_CLANG)
    message(FATAL_ERROR "glslang or clang-19 is missing: run scripts/setup")
endif()

set(includes "")
set(definitions "")
set(declarations "")
set(embedded "")
set(hopper "")
set(hopper_commands "")

macro(declare_shader name header traits)
    list(APPEND embedded ${header})
    string(APPEND includes "#include \"${header}\"\n")
    string(APPEND declarations "extern const rf_shader rf_shader_${name};\n")
    string(APPEND definitions "const rf_shader rf_shader_${name} = "
                              "{\"${name}\", ${name}, sizeof ${name}, ${traits}};\n")
endmacro()

macro(embed_shader name source uses_subgroups)
    add_custom_command(
        OUTPUT ${name}.spv.h
        COMMAND ${GLSLANG} --quiet -V ${ARGN} "-P#extension GL_GOOGLE_include_directive : require"
                --vn ${name} --depfile ${name}.d -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv.h
                ${CMAKE_CURRENT_SOURCE_DIR}/${source}.comp
        DEPENDS ${source}.comp
        DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${name}.d
        VERBATIM)
    declare_shader(${name} ${name}.spv.h ".uses_subgroups = ${uses_subgroups}")
endmacro()

# hopper/compile_flags.txt is also what editors read.
macro(embed_ptx name source groups)
    math(EXPR threads "128 * (${groups} + 1)")
    set(file ${CMAKE_CURRENT_SOURCE_DIR}/hopper/${source}.c)
    set(compile ${PTX_CLANG} @${CMAKE_CURRENT_SOURCE_DIR}/hopper/compile_flags.txt -Werror
                -I${PROJECT_SOURCE_DIR} -DGROUPS=${groups} ${ARGN} ${file})
    list(JOIN compile "\", \"" words)
    list(APPEND hopper_commands
         "{\"directory\": \"/\", \"file\": \"${file}\", \"arguments\": [\"${words}\"]}")
    add_custom_command(
        OUTPUT ${name}.ptx.h ${name}.ptx
        COMMAND ${compile} -S -MD -MF ${name}.d -MT ${name}.ptx.h -o ${name}.s
        COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DTHREADS=${threads}
                -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_ptx.cmake
        DEPENDS hopper/${source}.c hopper/compile_flags.txt embed_ptx.cmake
        DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${name}.d
        VERBATIM)
    string(APPEND hopper "&rf_shader_${name}, ")
    declare_shader(${name} ${name}.ptx.h ".ptx_threads = ${threads}")
endmacro()

foreach(kernel attention_plain average colours combine fold_taps gather gemm_plain mix_rows multiply
               pack_weights paste pixels rows softmax split_corners transpose widen)
    embed_shader(${kernel} ${kernel} false --target-env vulkan1.2)
endforeach()

foreach(kernel add_normed causal_convolution delta_rule glu group_norm heads join_rows line_moments)
    embed_shader(${kernel} ${kernel} false --target-env vulkan1.2)
endforeach()

foreach(kernel border copy grid_sample lookup reduce resample route window_attention)
    embed_shader(onnx_${kernel} onnx/${kernel} false --target-env vulkan1.2)
endforeach()

foreach(kernel frame_planes plane_pixels)
    embed_shader(${kernel} ${kernel} false --target-env vulkan1.2)
endforeach()

foreach(kernel attention_coop attention_quad gemm_coop gemm_quad layout_probe)
    embed_shader(${kernel}_f16 ${kernel} true --target-env vulkan1.3)
    embed_shader(${kernel}_bf16 ${kernel} true --target-env vulkan1.3 -DBF16_FRAGMENTS)
endforeach()

embed_shader(attention_quad_left_f16 attention_quad true --target-env vulkan1.3 -DX_ON_THE_LEFT)
embed_shader(attention_quad_left_bf16 attention_quad true --target-env vulkan1.3 -DX_ON_THE_LEFT
             -DBF16_FRAGMENTS)

foreach(kernel column_statistics quantize quantize_heads quantize_values)
    embed_shader(${kernel} ${kernel} true --target-env vulkan1.3)
endforeach()

embed_shader(rows_int8 rows true --target-env vulkan1.3 -DTO_INT8)
embed_shader(gemm_coop_int8 gemm_coop true --target-env vulkan1.3 -DINT8_FRAGMENTS)
embed_shader(gemm_quad_int8 gemm_quad_int8 true --target-env vulkan1.3 -DINT8_FRAGMENTS)
embed_shader(layout_probe_int8 layout_probe true --target-env vulkan1.3 -DINT8_FRAGMENTS)

macro(embed_gemm name groups fragments rows stencils eight_bit)
    embed_ptx(${name} gemm ${groups} -DFRAGMENTS=${fragments} -DTILE_ROWS=${rows}
              -DSTENCILS=${stencils} -DEIGHT_BIT=${eight_bit} -DFEATURES=0 -DTEAMS=1)
endmacro()

macro(embed_feature_gemm name teams rows stencils)
    embed_ptx(${name} gemm 2 -DFRAGMENTS=1 -DTILE_ROWS=${rows} -DSTENCILS=${stencils}
              -DEIGHT_BIT=0 -DFEATURES=1 -DTEAMS=${teams})
endmacro()

# Each is named for the rows and columns of its tile.
embed_gemm(hopper_linear_160x256 2 2 160 0 0)
embed_gemm(hopper_linear_128x256 2 2 128 0 0)
embed_gemm(hopper_linear_128x128 2 1 128 0 0)
embed_gemm(hopper_int8_128x256 2 2 128 0 1)
embed_gemm(hopper_int8_128x128 2 1 128 0 1)
embed_gemm(hopper_convolution_192x192 3 1 192 1 0)
embed_gemm(hopper_convolution_256x128 2 1 256 1 0)
embed_gemm(hopper_convolution_256x64 1 1 256 1 0)
embed_feature_gemm(hopper_feature_linear_128x128 1 128 0)
embed_feature_gemm(hopper_feature_convolution_192x64 2 192 1)
embed_feature_gemm(hopper_feature_convolution_128x64 2 128 1)
embed_ptx(hopper_attention attention 3 -DHEAD=128 -DBIAS=0 -DEIGHT_BIT=0)
embed_ptx(hopper_attention_t5 attention 3 -DHEAD=64 -DBIAS=1 -DEIGHT_BIT=0)
embed_ptx(hopper_attention_int8 attention 3 -DHEAD=128 -DBIAS=0 -DEIGHT_BIT=1)

string(APPEND declarations "extern const rf_shader *const rf_hopper_shaders[]; /* to a NULL */\n")
string(APPEND definitions "const rf_shader *const rf_hopper_shaders[] = {${hopper}NULL};\n")

# For clang-tidy: CMake leaves custom commands out of its own.
list(JOIN hopper_commands ",\n" hopper_commands)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compile_commands.json "[${hopper_commands}]\n")

file(CONFIGURE OUTPUT shaders.h
     CONTENT "#pragma once\n#include \"engine/gpu/kernel.h\"\n${declarations}")
file(CONFIGURE OUTPUT shaders.c CONTENT "#include \"shaders.h\"\n${includes}${definitions}")

add_library(rf_shaders STATIC ${CMAKE_CURRENT_BINARY_DIR}/shaders.c ${embedded})
target_include_directories(rf_shaders PUBLIC ${PROJECT_BINARY_DIR})
