add_library(rf_worker STATIC
    model_cache.c
    model_push.c
    mp4.c
)
target_link_libraries(rf_worker PUBLIC rf_io)
target_link_libraries(rf_worker PRIVATE dep::avcodec dep::avformat dep::avutil dep::swscale)
