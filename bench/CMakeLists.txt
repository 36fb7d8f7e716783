add_executable(reelfarm-bench main.c random_weights.c workloads.c)
target_link_libraries(reelfarm-bench PRIVATE rf_engine)
