file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(vramtrace_ledger STATIC ${sources})
target_link_libraries(vramtrace_ledger PUBLIC vramtrace_base)
precompile_headers(vramtrace_ledger <algorithm> core/ledger/book.h)
# Pairs of counters that are stored singly and loaded as vectors stall the processor.
target_compile_options(vramtrace_ledger PRIVATE -fno-semantic-interposition -fno-tree-vectorize)
