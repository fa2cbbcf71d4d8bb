#pragma once

#include <cstdint>
#include <string>

namespace vramtrace::interpose {

inline void append_utf8(std::string& text, uint32_t character) {
  // Python keeps a path's undecodable byte as a lone surrogate.
  if (character < 0x80 || (character & ~0x7fU) == 0xdc80) return text.push_back(static_cast<char>(character));
  const int continuations = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  text.push_back(static_cast<char>(0xff80 >> continuations | character >> (6 * continuations)));
  for (int left = continuations - 1; left >= 0; --left) {
    text.push_back(static_cast<char>(0x80 | (character >> (6 * left) & 0x3f)));
  }
}

}  // namespace vramtrace::interpose
