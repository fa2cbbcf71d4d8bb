# One program, built in each way that users build theirs. These are custom commands so that they can use a
# second compiler and take none of the project's flags.
find_program(CLANG clang++)
set(source ${CMAKE_CURRENT_SOURCE_DIR}/call_chain.cpp)
set(samples)

# The build id is the sample's name, padded to 16 bytes, so a test knows it without reading the file.
function(add_sample name compiler)
  cmake_parse_arguments(sample "" "" "FLAGS;THEN" ${ARGN})
  string(HEX ${name}________________ padded)
  string(SUBSTRING ${padded} 0 32 id)
  add_custom_command(OUTPUT ${name} DEPENDS ${source}
                     COMMAND ${compiler} -std=c++17 -Wl,--build-id=0x${id} ${sample_FLAGS} ${source} -o ${name}
                     ${sample_THEN})
  set(samples ${samples} ${name} PARENT_SCOPE)
endfunction()

set(gcc ${CMAKE_CXX_COMPILER})
add_sample(gcc_dwarf4 ${gcc} FLAGS -O2 -gdwarf-4 -gz -no-pie)
add_sample(gcc_dwarf5 ${gcc} FLAGS -O2 -gdwarf-5)
add_sample(gcc_unoptimised ${gcc} FLAGS -O0 -g)
add_sample(gcc_lto ${gcc} FLAGS -O2 -g -flto)
add_sample(gcc_split ${gcc} FLAGS -O2 -g -gsplit-dwarf)
if(CLANG)
  add_sample(clang_dwarf4 ${CLANG} FLAGS -O2 -gdwarf-4)
  add_sample(clang_dwarf5 ${CLANG} FLAGS -O2 -gdwarf-5)
endif()
list(JOIN samples " " debug_samples)
set(DEBUG_SAMPLES ${debug_samples} PARENT_SCOPE)
add_sample(discarded_code ${gcc} FLAGS -O2 -g -DUNUSED_CODE -ffunction-sections -Wl,--gc-sections)
add_sample(plain ${gcc} FLAGS -O2)
add_sample(stripped ${gcc} FLAGS -O0 -s -rdynamic)
add_sample(no_build_id ${gcc} FLAGS -O2 -g -Wl,--build-id=none)
add_sample(linked ${gcc} FLAGS -O2 -g THEN
           COMMAND ${CMAKE_OBJCOPY} --only-keep-debug linked linked.debug
           COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=linked.debug linked)

add_custom_target(unit_samples DEPENDS ${samples})

# Never built: it gives clang-tidy the file's flags.
add_library(unit_sample_flags OBJECT EXCLUDE_FROM_ALL ${source})
