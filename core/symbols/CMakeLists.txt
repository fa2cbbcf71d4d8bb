# Apart from the rest, because the preloaded library uses it too.
add_library(vramtrace_library_table STATIC library_table.cpp)
target_link_libraries(vramtrace_library_table PUBLIC vramtrace_base)

add_library(vramtrace_symbols STATIC
  binary.cpp classifier.cpp debug_info.cpp demangle.cpp elf_file.cpp function_names.cpp hints.cpp
  names.cpp process_sites.cpp short_name.cpp site_builder.cpp
  stored_names.cpp symbol_table.cpp)
target_link_libraries(vramtrace_symbols
  PUBLIC vramtrace_base
  PRIVATE vramtrace_library_table vramtrace_elfutils nlohmann_json::nlohmann_json)
precompile_headers(vramtrace_symbols <algorithm> <filesystem> <map> <fmt/format.h> core/trace/definitions.h)
