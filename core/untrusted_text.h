// Guards for text files that anything may have written. A parser alone would give its memory to a file of
// holes, and its stack to a deeply nested one.
#pragma once

#include <array>
#include <cstdint>
#include <istream>
#include <string>
#include <string_view>

namespace vramtrace {

// Stops after a zero byte, which no text has and which is all that a hole has.
inline std::string read_text_from(std::istream& in) {
  std::string text;
  std::array<char, 16384> buffer{};
  while (in.read(buffer.data(), buffer.size()).gcount() > 0) {
    const std::string_view block(buffer.data(), static_cast<size_t>(in.gcount()));
    if (const size_t zero = block.find('\0'); zero != std::string_view::npos)
      return text.append(block.substr(0, zero + 1));
    text.append(block);
  }
  return text;
}

constexpr int kDeepestJson = 64;

inline bool json_nests_too_deeply(std::string_view text) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > kDeepestJson) return true;
  }
  return false;
}

}  // namespace vramtrace
