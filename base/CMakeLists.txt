add_library(rf_base STATIC
    alloc.c
    clock.c
    error.c
    files.c
    json.c
    log.c
)
target_link_libraries(rf_base PUBLIC dep::cjson dep::utf8proc Threads::Threads m)
