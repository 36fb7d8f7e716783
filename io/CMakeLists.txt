add_library(rf_io STATIC
    catalog.c
    s3/client.c
    s3/exchange.c
    s3/settings.c
    s3/text.c
    s3/upload.c
    store.c
    store_folder.c
    store_s3.c
)
target_link_libraries(rf_io PUBLIC rf_proto)
target_link_libraries(rf_io PRIVATE dep::curl)
