add_library(vramtrace_trace STATIC file_reader.cpp file_reader_bookmarks.cpp file_reader_checkpoints.cpp
  folder.cpp job_parts.cpp launch.cpp)
target_link_libraries(vramtrace_trace PUBLIC vramtrace_base PRIVATE nlohmann_json::nlohmann_json)
