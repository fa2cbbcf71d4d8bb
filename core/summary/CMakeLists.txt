file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(vramtrace_summary STATIC ${sources})
target_link_libraries(vramtrace_summary PUBLIC vramtrace_findings vramtrace_trace PRIVATE nlohmann_json::nlohmann_json)
# Its headers only: the package's target would bring in a shared library.
target_include_directories(vramtrace_summary SYSTEM PRIVATE
                           $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
precompile_headers(vramtrace_summary <algorithm> <filesystem> <fmt/format.h> core/findings/finding.h)
