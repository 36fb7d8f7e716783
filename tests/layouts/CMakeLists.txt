add_executable(inspect_driver inspect_driver.c)
target_link_libraries(inspect_driver PRIVATE rf_engine)
set_target_properties(inspect_driver PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
