# stand_ins.py builds this for each release. It is compiled here only so that the warnings and clang-tidy reach it.
add_library(stand_in_runtime OBJECT runtime.cpp)
target_link_libraries(stand_in_runtime PRIVATE vramtrace_cuda_headers)
