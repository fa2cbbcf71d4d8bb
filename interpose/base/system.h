// Small system calls, made so that they cannot hurt the program.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace vramtrace::interpose {

// One line on stderr.
void warn(std::string_view message) noexcept;

// Empty if the file cannot be read.
std::string read_file(const std::string& path);

bool is_readable(const void* address);

inline std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace vramtrace::interpose
