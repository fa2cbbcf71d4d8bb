add_library(sim_common STATIC common/faults.cpp common/settings.cpp)
target_include_directories(sim_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(sim_common PUBLIC vramtrace_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})

# Like the vendor's libraries, these bind their own calls and bring no C++ runtime into the program.
function(add_simulated_library target name major folder exports)
  add_library(${target} SHARED ${ARGN})
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "${exports};\n")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${folder} LINK_DEPENDS ${script})
  target_link_libraries(${target} PRIVATE sim_common)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:-Bsymbolic,--no-undefined,--version-script=${script})
endfunction()

add_library(sim_cuda_objects OBJECT
            cuda/arrays.cpp cuda/attributes.cpp cuda/contexts.cpp cuda/copies.cpp cuda/devices.cpp
            cuda/graphs.cpp cuda/host_memory.cpp cuda/kernels.cpp cuda/lookup.cpp cuda/memory.cpp
            cuda/pools.cpp cuda/sharing.cpp cuda/streams.cpp cuda/virtual_memory.cpp)
target_compile_definitions(sim_cuda_objects PRIVATE __CUDA_API_VERSION_INTERNAL)
target_link_libraries(sim_cuda_objects PRIVATE sim_common tsl::robin_map)
compile_in_batches(sim_cuda_objects)

add_simulated_library(sim_cuda cuda 1 drivers "{ global: cu*; sim*; local: *; }"
                      $<TARGET_OBJECTS:sim_cuda_objects>)
# A driver from before pools and cuGetProcAddress, on which even dlsym fails for those names.
add_simulated_library(sim_cuda_old cuda 1 drivers/old
                      "{ global: cuInit; cuCtx*; cuDevicePrimary*; cuDeviceGet; cuDeviceGetCount;
                         cuMemAlloc_v2; cuMemFree_v2; cuGetErrorName; local: *; }"
                      $<TARGET_OBJECTS:sim_cuda_objects>)

add_simulated_library(sim_nvml nvidia-ml 1 drivers "{ global: nvml*; local: *; }" nvml/nvml.cpp)

add_simulated_library(sim_level_zero ze_simulated 1 drivers "{ global: ze*ProcAddrTable; local: *; }"
                      level_zero/devices.cpp level_zero/memory.cpp level_zero/unused_tables.c)
target_link_libraries(sim_level_zero PRIVATE vramtrace_level_zero_headers)

function(add_simulated_cufft target major folder)
  add_simulated_library(${target} cufft ${major} ${folder}
                        "libcufft.so.${major} { global: cufft*; local: *; }" cufft/cufft.cpp)
  target_compile_definitions(${target} PRIVATE SIM_CUFFT_MAJOR=${major})
endfunction()
add_simulated_cufft(sim_cufft 12 drivers)
# Built apart and copied in, because both versions would claim the link named libcufft.so.
add_simulated_cufft(sim_cufft_11 11 drivers/old)
add_custom_command(TARGET sim_cufft_11 POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:sim_cufft_11> ${CMAKE_BINARY_DIR}/drivers/)

# Without -Bsymbolic or hidden names: PyTorch's allocator reaches libc10 through its PLT.
add_library(sim_c10 SHARED torch/c10.cpp)
add_library(sim_c10_cuda SHARED torch/c10_cuda.cpp)
foreach(name c10 c10_cuda)
  set_target_properties(sim_${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/drivers)
  target_include_directories(sim_${name} PRIVATE ${PROJECT_SOURCE_DIR})
endforeach()
target_link_libraries(sim_c10_cuda PRIVATE sim_c10 sim_cuda vramtrace_cuda_headers)
