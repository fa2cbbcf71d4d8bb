#pragma once

#include <ostream>

namespace vramtrace::reporters {

// Passes `buffer` on once it is large: a stream's own calls cost more than making a record does.
template <class Buffer>
void write_block(std::ostream& out, Buffer& buffer, bool is_last = false) {
  constexpr size_t kBlockBytes = size_t{256} * 1024;
  if (buffer.size() < kBlockBytes && !is_last) return;
  out.write(buffer.data(), static_cast<std::streamsize>(buffer.size()));
  buffer.clear();
}

}  // namespace vramtrace::reporters
