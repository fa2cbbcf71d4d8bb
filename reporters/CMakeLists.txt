file(GLOB sources CONFIGURE_DEPENDS *.cpp export/*.cpp)
add_library(vramtrace_reporters STATIC ${sources})
target_link_libraries(vramtrace_reporters PUBLIC vramtrace_summary PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(vramtrace_reporters PRIVATE vramtrace_protozero ${STATIC_z})
