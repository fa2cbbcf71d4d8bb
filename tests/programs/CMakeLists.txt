# No path to the simulated drivers is built in: LD_LIBRARY_PATH chooses between them and a real GPU.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/programs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/programs/plugins)
include_directories(${PROJECT_SOURCE_DIR})
# Optimised as users build, but every function stays on the stack of its last call.
add_compile_options(-g -O2 -fno-optimize-sibling-calls)
link_libraries(vramtrace_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
add_custom_target(test_programs)
add_dependencies(test_programs sim_cuda sim_cuda_old sim_cufft sim_cufft_11 sim_nvml)

function(finish_test_binary target name)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(${target} PRIVATE ${ARGN})
  add_dependencies(test_programs ${target})
endfunction()

# Further arguments are the libraries to link.
function(add_program source)
  cmake_path(GET source STEM name)
  add_executable(program_${name} ${source})
  set_target_properties(program_${name} PROPERTIES INSTALL_RPATH $ORIGIN/plugins)
  target_link_options(program_${name} PRIVATE LINKER:--enable-new-dtags)
  finish_test_binary(program_${name} ${name} ${ARGN})
endfunction()

function(add_plugin name source)
  add_library(plugin_${name} SHARED plugins/${source})
  finish_test_binary(plugin_${name} ${name} ${ARGN})
endfunction()

add_plugin(extension extension.cpp sim_cuda)
add_plugin(fft_11 fft.cpp sim_cufft_11)
add_plugin(fft_12 fft.cpp sim_cufft)
add_plugin(no_shared_mappings no_shared_mappings.cpp)
add_plugin(shim shim.cpp)
add_plugin(static_buffer static_buffer.cpp sim_cuda)

foreach(name demo endings every_call findings ledger sites threads
             rules/any_time rules/busy_locks rules/child_processes rules/forwarding rules/long_trace rules/passive)
  add_program(${name}.cpp sim_cuda)
endforeach()
foreach(source c_host.c caller_scope.cpp deep_bind.cpp honest_lookups.cpp local_libraries.cpp)
  add_program(rules/${source})
endforeach()
add_program(fft_plans.cpp sim_cufft sim_cuda)
add_program(footprints.cpp sim_nvml sim_cuda)
target_link_libraries(program_any_time PRIVATE plugin_static_buffer)
target_link_options(program_any_time PRIVATE LINKER:-rpath-link,${CMAKE_BINARY_DIR}/drivers)

# sites.cpp as it might be after some edits in another checkout.
file(READ sites.cpp sites_text)
file(CONFIGURE OUTPUT edited/sites.cpp CONTENT "#define EDITED\n\n\n\n\n\n\n@sites_text@" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sites.cpp)
add_executable(program_sites_edited ${CMAKE_CURRENT_BINARY_DIR}/edited/sites.cpp)
set_target_properties(program_sites_edited PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/programs/edited)
finish_test_binary(program_sites_edited sites sim_cuda)
