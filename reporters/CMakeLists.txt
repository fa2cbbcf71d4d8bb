file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(vramtrace_reporters STATIC ${sources})
target_link_libraries(vramtrace_reporters PUBLIC vramtrace_summary PRIVATE nlohmann_json::nlohmann_json)
