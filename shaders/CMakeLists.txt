# Compiles each kernel to SPIR-V and embeds it as the rf_shader rf_shader_<name>, which the
# generated shaders/shaders.h declares.
find_program(GLSLANG glslang)
if(NOT GLSLANG)
    message(FATAL_ERROR "glslang is missing: run scripts/setup")
endif()

set(includes "")
set(definitions "")
set(declarations "")
set(embedded "")

macro(embed_shader name source uses_subgroups)
    add_custom_command(
        OUTPUT ${name}.spv.h
        COMMAND ${GLSLANG} --quiet -V ${ARGN} "-P#extension GL_GOOGLE_include_directive : require"
                --vn ${name} --depfile ${name}.d -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv.h
                ${CMAKE_CURRENT_SOURCE_DIR}/${source}.comp
        DEPENDS ${source}.comp
        DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${name}.d
        VERBATIM)
    list(APPEND embedded ${name}.spv.h)
    string(APPEND includes "#include \"${name}.spv.h\"\n")
    string(APPEND declarations "extern const rf_shader rf_shader_${name};\n")
    string(APPEND definitions "const rf_shader rf_shader_${name} = "
                              "{\"${name}\", ${name}, sizeof ${name}, ${uses_subgroups}};\n")
endmacro()

foreach(kernel attention_plain average combine fold_taps gather gemm_plain pack_weights paste pixels
               rows softmax split_corners transpose widen)
    embed_shader(${kernel} ${kernel} false --target-env vulkan1.2)
endforeach()

foreach(kernel attention_coop attention_quad gemm_coop gemm_quad layout_probe)
    embed_shader(${kernel}_f16 ${kernel} true --target-env vulkan1.3)
    embed_shader(${kernel}_bf16 ${kernel} true --target-env vulkan1.3 -DBF16_FRAGMENTS)
endforeach()

embed_shader(quantize quantize true --target-env vulkan1.3)
embed_shader(gemm_coop_int8 gemm_coop true --target-env vulkan1.3 -DINT8_FRAGMENTS)
embed_shader(gemm_quad_int8 gemm_quad_int8 true --target-env vulkan1.3 -DINT8_FRAGMENTS)
embed_shader(layout_probe_int8 layout_probe true --target-env vulkan1.3 -DINT8_FRAGMENTS)

file(CONFIGURE OUTPUT shaders.h
     CONTENT "#pragma once\n#include \"engine/gpu/kernel.h\"\n${declarations}")
file(CONFIGURE OUTPUT shaders.c CONTENT "#include \"shaders.h\"\n${includes}${definitions}")

add_library(rf_shaders STATIC ${CMAKE_CURRENT_BINARY_DIR}/shaders.c ${embedded})
target_include_directories(rf_shaders PUBLIC ${PROJECT_BINARY_DIR})
