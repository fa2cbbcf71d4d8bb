#pragma once

#include <string>
#include <string_view>

namespace vramtrace::reporters {

// Text from the traced program, made harmless on one line of a terminal: control characters, characters that
// reorder text and bytes that are not UTF-8 come out as escapes such as \x1b.
std::string printable(std::string_view text);

}  // namespace vramtrace::reporters
