# stand_ins.py builds these. They are compiled here only so that the warnings and clang-tidy reach them.
add_library(framework_stand_ins OBJECT answers.cpp runtime.cpp)
target_link_libraries(framework_stand_ins PRIVATE vramtrace_cuda_headers)
