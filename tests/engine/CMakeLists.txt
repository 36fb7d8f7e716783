add_executable(engine_driver engine_driver.c)
target_link_libraries(engine_driver PRIVATE rf_engine)
set_target_properties(engine_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(vae_driver vae_driver.c)
target_link_libraries(vae_driver PRIVATE rf_engine)
set_target_properties(vae_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(qwen_driver qwen_driver.c)
target_link_libraries(qwen_driver PRIVATE rf_engine)
set_target_properties(qwen_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(image_vae_driver image_vae_driver.c)
target_link_libraries(image_vae_driver PRIVATE rf_engine)
set_target_properties(image_vae_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(still_driver still_driver.c)
target_link_libraries(still_driver PRIVATE rf_engine)
set_target_properties(still_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(widen_driver widen_driver.c)
target_link_libraries(widen_driver PRIVATE rf_reference)
set_target_properties(widen_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(picture_driver picture_driver.c)
target_link_libraries(picture_driver PRIVATE rf_engine)
set_target_properties(picture_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

foreach(name calibrate checkpoint hopper pace pipeline_cache self_test spare_memory still_plan tuner)
    add_executable(${name}_test ${name}_test.c)
    target_link_libraries(${name}_test PRIVATE rf_engine rf_test)
    set_target_properties(${name}_test PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
foreach(name hopper pipeline_cache spare_memory)
    target_link_libraries(${name}_test PRIVATE dep::volk)
endforeach()
target_link_options(hopper_test PRIVATE LINKER:--wrap=rf_physical_find,--wrap=rf_layout_probe)
