# The core links to nothing that does I/O.
add_library(rf_core STATIC
    backlog.c
    board.c
    book.c
    core.c
    cost.c
    crew.c
    fit.c
    forecast.c
    lifecycle.c
    placement.c
    preemption.c
    prefetch.c
    queue.c
    roster.c
    shares.c
    survey.c
    timing.c
)
target_link_libraries(rf_core PUBLIC rf_proto m)
