add_library(rf_io STATIC
    catalog.c
)
target_link_libraries(rf_io PUBLIC rf_proto)
target_link_libraries(rf_io PRIVATE dep::curl)
