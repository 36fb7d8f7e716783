add_executable(kernel_check graph.c main.c weight_stream.c)
target_link_libraries(kernel_check PRIVATE rf_engine rf_reference rf_test)
set_target_properties(kernel_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(compile_driver compile_driver.c)
target_link_libraries(compile_driver PRIVATE rf_workloads dep::volk)
target_link_options(compile_driver PRIVATE
    LINKER:--wrap=rf_graph_download,--wrap=rf_tuner_choose
    LINKER:--wrap=rf_pipelines_get,--wrap=rf_pipelines_prepare
    LINKER:--wrap=rf_physical_find,--wrap=rf_layout_probe)

add_executable(emulation_driver emulation_driver.c)
target_link_libraries(emulation_driver PRIVATE rf_engine rf_reference rf_test dep::volk)
target_link_options(emulation_driver PRIVATE LINKER:--wrap=rf_physical_find)

set_target_properties(compile_driver emulation_driver PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# The validation layer leaks, and the other checks would reach no more of the host's code.
if(REELFARM_SANITIZE)
    add_test(NAME kernels_plain COMMAND kernel_check plain)
    return()
endif()

# Runs under the validation layer.
function(add_kernel_check name tier)
    add_test(NAME kernels_${name} COMMAND kernel_check ${tier} ${ARGN})
    set(layers ${REELFARM_TOOLS}/vulkan/share/vulkan/explicit_layer.d)
    # A system driver would else load the system's C++ library, which is too old for the layer.
    set(runtime ${REELFARM_TOOLS}/vulkan/lib/libstdc++.so.6)
    set_tests_properties(kernels_${name} PROPERTIES
        ENVIRONMENT "REELFARM_VALIDATE=1;LD_PRELOAD=${runtime};VK_ADD_LAYER_PATH=${layers}")
endfunction()

add_kernel_check(plain plain)
add_kernel_check(coop_f16 coop-f16)
add_kernel_check(coop_f16_quad coop-f16 quad)

# The software driver's subgroups are as wide as its vectors. It has 8 by default, and matrices only
# then. It can report 32 and 64 too, though no more than 16 lanes work together.
# The layer would find nothing new here.
foreach(lanes 4 16 32 64)
    math(EXPR bits "32 * ${lanes}")
    set(drivers ${REELFARM_TOOLS}/vulkan/share/vulkan/icd.d)
    add_test(NAME kernels_plain_subgroups_of_${lanes} COMMAND kernel_check plain)
    set_tests_properties(kernels_plain_subgroups_of_${lanes} PROPERTIES
        ENVIRONMENT "VK_DRIVER_FILES=${drivers};LP_NATIVE_VECTOR_WIDTH=${bits}"
        PASS_REGULAR_EXPRESSION "subgroups of ${lanes},.* checks hold"
        FAIL_REGULAR_EXPRESSION "FAILED")
endforeach()
