# All but record.c, so that it can be fuzzed without the kernels.
add_library(rf_onnx_compiler STATIC
    arena.c
    arithmetic.c
    builder.c
    compile.c
    constant.c
    halo.c
    launch.c
    model.c
    operators/convolution.c
    operators/elementwise.c
    operators/movement.c
    operators/node.c
    operators/products.c
    operators/reductions.c
    operators/sampling.c
    operators/shapes.c
    operators/table.c
    operators/window.c
    outline.c
    reference.c
    reuse.c
    view.c
)
target_link_libraries(rf_onnx_compiler PUBLIC rf_weights)
add_protobuf(rf_onnx_compiler onnx.proto)
target_include_directories(rf_onnx_compiler INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(rf_onnx_compiler INTERFACE dep::protobuf_c)

target_sources(rf_engine PRIVATE record.c)
target_link_libraries(rf_engine PUBLIC rf_onnx_compiler)
