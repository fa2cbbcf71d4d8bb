// What a binary says about an address.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace vramtrace::symbols {

// The best source that could be consulted, worst first. The values are stored: do not renumber.
enum class Detail : uint8_t { None, Exports, Symbols, DebugInfo };

struct Location {
  std::string function;  // As short_name() gives it.
  std::string file;
  uint32_t line = 0;
};

struct Resolution {
  uint64_t address = 0;
  Detail detail = Detail::None;
  uint64_t function_start = 0;
  std::vector<Location> locations;  // Innermost first; all but the last are inlined. Empty if nameless.
};

// Resolutions in order of address, to be filled in by one pass over a table.
using Batch = std::span<Resolution>;

inline Batch within(Batch batch, uint64_t start, uint64_t end) {
  const auto below = [](const Resolution& entry, uint64_t address) { return entry.address < address; };
  const auto first = std::lower_bound(batch.begin(), batch.end(), start, below);
  if (first == batch.end() || first->address >= end) return {};
  return {first, std::lower_bound(first, batch.end(), end, below)};
}

}  // namespace vramtrace::symbols
