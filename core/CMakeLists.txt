# What every part of core, and all that stands on it, compiles with.
add_library(vramtrace_base INTERFACE)
target_include_directories(vramtrace_base INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(vramtrace_base INTERFACE -msse4.2)
target_link_libraries(vramtrace_base INTERFACE fmt::fmt-header-only tsl::robin_map)

add_subdirectory(trace)
add_subdirectory(symbols)
add_subdirectory(ledger)
add_subdirectory(findings)
add_subdirectory(summary)
