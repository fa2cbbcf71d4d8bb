find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(tsl-robin-map REQUIRED)

add_library(vramtrace_protozero INTERFACE)
find_path(PROTOZERO_INCLUDE protozero/pbf_writer.hpp REQUIRED)
target_include_directories(vramtrace_protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE})

# Static, so that the command can be copied to a machine that lacks them.
add_library(vramtrace_elfutils INTERFACE)
foreach(name dw elf z lzma bz2 zstd)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  target_link_libraries(vramtrace_elfutils INTERFACE ${STATIC_${name}})
endforeach()
target_link_libraries(vramtrace_elfutils INTERFACE ${CMAKE_DL_LIBS})

# Types only: nothing links a GPU library. tools/setup.sh fills the build folder where there is no toolkit.
add_library(vramtrace_cuda_headers INTERFACE)
set(CUDA_HOME $ENV{CUDA_HOME})
if(NOT CUDA_HOME)
  set(CUDA_HOME /usr/local/cuda)
endif()
foreach(header cuda.h cufft.h nvml.h nvtx3/nvToolsExt.h)
  string(MAKE_C_IDENTIFIER "INCLUDE_${header}" folder)
  find_path(${folder} ${header} REQUIRED NO_CACHE NO_DEFAULT_PATH
            PATHS ${PROJECT_SOURCE_DIR}/build/nvidia/include ${CUDA_HOME}/include)
  target_include_directories(vramtrace_cuda_headers SYSTEM INTERFACE ${${folder}})
endforeach()

add_library(vramtrace_level_zero_headers INTERFACE)
find_path(INCLUDE_level_zero level_zero/ze_api.h REQUIRED)
target_include_directories(vramtrace_level_zero_headers SYSTEM INTERFACE ${INCLUDE_level_zero})
