add_library(rf_media STATIC
    clip.c
    colour_space.c
    colour_tags.c
    encode/movie.c
    encode/png.c
    encode/png_sequence.c
    encode/sound.c
    encode/webp.c
    frame_queue.c
    image.c
    image_cmyk_jpeg.c
    image_ffmpeg.c
    image_header.c
    image_heif.c
    image_tiff.c
    image_webp.c
    input_file.c
    libav.c
    metadata.c
    raster.c
    sequence.c
    writer.c
)
target_link_libraries(rf_media PUBLIC rf_base rf_proto)
# libheif comes first, so that it and FFmpeg get its newer copies of the libraries that both load.
target_link_libraries(rf_media PRIVATE dep::heif dep::avcodec dep::avformat dep::avutil dep::swscale
                      dep::jpeg dep::lcms2 dep::tiff dep::webp dep::webpdemux dep::webpmux
                      dep::swresample dep::archive dep::deflate m)
