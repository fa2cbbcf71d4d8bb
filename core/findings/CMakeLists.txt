file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(vramtrace_findings STATIC ${sources})
target_link_libraries(vramtrace_findings PUBLIC vramtrace_ledger vramtrace_symbols)
precompile_headers(vramtrace_findings <algorithm> <fmt/format.h> core/findings/findings.h)
