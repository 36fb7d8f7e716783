add_library(rf_gpu STATIC
    cache_file.c
    command_buffer.c
    device.c
    fragment_layout.c
    graph.c
    kernel_choice.c
    kernel_set.c
    layout_probe.c
    loop.c
    memory.c
    nodes.c
    physical.c
    pipelines.c
    pool.c
    queue.c
    run.c
    tier_choice.c
    transfer_queue.c
    tuner.c
    volk_source.c
    vulkan.c
    wait.c
    weight_cache.c
    weight_stream.c
)
target_compile_definitions(rf_gpu PRIVATE RF_DEFAULT_TOOLS="${REELFARM_TOOLS}")
target_link_libraries(rf_gpu PUBLIC rf_base rf_shaders PRIVATE dep::volk ${CMAKE_DL_LIBS})
