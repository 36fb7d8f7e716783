# The core links to nothing that does I/O.
add_library(rf_core STATIC
    book.c
    core.c
    roster.c
)
target_link_libraries(rf_core PUBLIC rf_proto)
