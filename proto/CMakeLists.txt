add_library(rf_proto STATIC
    dead_letter.c
    job.c
    kernels.c
    manifest.c
    outlook.c
    record.c
    request.c
    settings.c
    settle.c
    stage.c
    task.c
    value.c
    worker.c
)
target_link_libraries(rf_proto PUBLIC rf_base)
