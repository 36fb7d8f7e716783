add_library(rf_weights STATIC
    ../latent.c
    dtype.c
    locate.c
    mapping.c
    safetensors.c
    weights.c
)
target_link_libraries(rf_weights PUBLIC rf_base)
