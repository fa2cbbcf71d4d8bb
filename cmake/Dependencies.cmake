# Each dependency is named with its Debian package, so that one message can list all that are missing, and so
# that Notices.cmake can find its licence.
set(used_packages "")
set(missing_packages "")
macro(need package is_found)
  list(APPEND used_packages ${package})
  if(NOT ${is_found})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

macro(need_cmake_package package name)
  find_package(${name} QUIET)
  need(${package} ${name}_FOUND)
endmacro()

find_package(Threads REQUIRED)
need_cmake_package(libfmt-dev fmt)
need_cmake_package(libspdlog-dev spdlog)
need_cmake_package(libcli11-dev CLI11)
need_cmake_package(nlohmann-json3-dev nlohmann_json)
need_cmake_package(libtomlplusplus-dev tomlplusplus)
need_cmake_package(robin-map-dev tsl-robin-map)

find_file(DYGRAPHS NAMES dygraph.min.js dygraph-combined.js PATHS /usr/share/javascript/dygraphs)
need(libjs-dygraphs DYGRAPHS)

add_library(vramtrace_protozero INTERFACE)
find_path(PROTOZERO_INCLUDE protozero/pbf_writer.hpp)
need(libprotozero-dev PROTOZERO_INCLUDE)
target_include_directories(vramtrace_protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE})

# Static, so that the command can be copied to a machine that lacks them.
add_library(vramtrace_elfutils INTERFACE)
macro(need_static_library package name)
  find_library(STATIC_${name} lib${name}.a)
  need(${package} STATIC_${name})
  target_link_libraries(vramtrace_elfutils INTERFACE ${STATIC_${name}})
endmacro()
need_static_library(libdw-dev dw)
need_static_library(libelf-dev elf)
need_static_library(zlib1g-dev z)
need_static_library(liblzma-dev lzma)
need_static_library(libbz2-dev bz2)
need_static_library(libzstd-dev zstd)
target_link_libraries(vramtrace_elfutils INTERFACE ${CMAKE_DL_LIBS})

add_library(vramtrace_level_zero_headers INTERFACE)
find_path(INCLUDE_level_zero level_zero/ze_api.h)
need(libze-dev INCLUDE_level_zero)
target_include_directories(vramtrace_level_zero_headers SYSTEM INTERFACE ${INCLUDE_level_zero})

if(missing_packages)
  list(JOIN missing_packages " " names)
  message(FATAL_ERROR "vramtrace cannot be built without some libraries. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${names}\n"
                      "Elsewhere, install their like. The wheel, tarball and .deb need none of them.")
endif()

# Types only: nothing links a GPU library. pip puts its build requirements on the prefix path, and
# tools/setup.sh fills the build folder where there is no toolkit.
add_library(vramtrace_cuda_headers INTERFACE)
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/cu13/include OUTPUT_VARIABLE from_pip)
set(CUDA_HOME $ENV{CUDA_HOME})
if(NOT CUDA_HOME)
  set(CUDA_HOME /usr/local/cuda)
endif()
foreach(header cuda.h cufft.h nvml.h nvtx3/nvToolsExt.h)
  string(MAKE_C_IDENTIFIER "INCLUDE_${header}" folder)
  find_path(${folder} ${header} NO_CACHE NO_DEFAULT_PATH
            PATHS ${from_pip} ${PROJECT_SOURCE_DIR}/build/nvidia/include ${CUDA_HOME}/include)
  if(NOT ${folder})
    message(FATAL_ERROR "NVIDIA's ${header} is missing. Run tools/setup.sh, or set CUDA_HOME to CUDA 13.")
  endif()
  target_include_directories(vramtrace_cuda_headers SYSTEM INTERFACE ${${folder}})
endforeach()
