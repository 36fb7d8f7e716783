# Looks first in the folder that scripts/setup fills, then on the system.
if(DEFINED ENV{REELFARM_TOOLS})
    set(default_tools $ENV{REELFARM_TOOLS})
else()
    set(default_tools $ENV{HOME}/.cache/reelfarm)
endif()
set(REELFARM_TOOLS ${default_tools} CACHE PATH "Where scripts/setup installs")
list(PREPEND CMAKE_PREFIX_PATH ${REELFARM_TOOLS}/build)

# Defines the target dep::<name> from one header and one library.
function(find_dependency_files name header library)
    find_path(${name}_INCLUDE ${header})
    find_library(${name}_LIBRARY ${library})
    if(NOT ${name}_INCLUDE OR NOT ${name}_LIBRARY)
        message(FATAL_ERROR "${header} or lib${library} is missing: run scripts/setup")
    endif()
    add_library(dep::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(dep::${name} PROPERTIES
        IMPORTED_LOCATION ${${name}_LIBRARY}
        INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE})
endfunction()

find_package(Threads REQUIRED)
find_dependency_files(cjson cjson/cJSON.h cjson)
find_dependency_files(utf8proc utf8proc.h utf8proc)
find_dependency_files(crypto openssl/evp.h crypto)
find_dependency_files(ssl openssl/ssl.h ssl)
find_dependency_files(curl curl/curl.h curl)
find_dependency_files(avcodec libavcodec/avcodec.h avcodec)
find_dependency_files(avformat libavformat/avformat.h avformat)
find_dependency_files(avutil libavutil/avutil.h avutil)
find_dependency_files(swscale libswscale/swscale.h swscale)

# volk opens the Vulkan loader at run time, so there are only headers to find.
find_path(volk_INCLUDE volk.h)
find_path(vulkan_INCLUDE vulkan/vulkan_core.h)
if(NOT volk_INCLUDE OR NOT vulkan_INCLUDE)
    message(FATAL_ERROR "volk.h or the Vulkan headers are missing: run scripts/setup")
endif()
add_library(dep::volk INTERFACE IMPORTED GLOBAL)
target_include_directories(dep::volk INTERFACE ${vulkan_INCLUDE} ${volk_INCLUDE})
find_dependency_files(hiredis hiredis/hiredis.h hiredis)
find_dependency_files(microhttpd microhttpd.h microhttpd)
find_dependency_files(rdkafka librdkafka/rdkafka.h rdkafka)
