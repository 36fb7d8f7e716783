add_library(rf_proto STATIC
    manifest.c
    stage.c
)
target_link_libraries(rf_proto PUBLIC rf_base)
