add_library(rf_core_rig STATIC rig.c)
target_link_libraries(rf_core_rig PUBLIC rf_sim rf_test)

foreach(name census failure forecast intents lifecycle order placement quarantine)
    add_executable(${name}_test ${name}_test.c)
    target_link_libraries(${name}_test PRIVATE rf_core_rig)
    set_target_properties(${name}_test PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name}_test)
endforeach()
