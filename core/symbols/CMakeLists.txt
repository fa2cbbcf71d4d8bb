add_library(vramtrace_symbols STATIC
  binary.cpp classifier.cpp debug_info.cpp demangle.cpp elf_file.cpp file_names.cpp function_names.cpp hints.cpp
  names.cpp process_sites.cpp short_name.cpp site_builder.cpp source_text.cpp
  stored_names.cpp symbol_table.cpp)
target_link_libraries(vramtrace_symbols
  PUBLIC vramtrace_platforms
  PRIVATE vramtrace_elfutils nlohmann_json::nlohmann_json)
compile_in_batches(vramtrace_symbols)
