// Numbers in seven-bit groups, lowest first. Callers leave room after the cursor, so nothing checks bounds.
#pragma once

#include <cstdint>

namespace vramtrace::trace {

constexpr int kMaxVarintBytes = 10;

inline void put_varint(uint8_t*& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<uint8_t>(value | 0x80);
  *out++ = static_cast<uint8_t>(value);
}

inline uint64_t get_varint(const uint8_t*& in) {
  uint64_t byte = *in++;
  uint64_t value = byte & 0x7f;
  for (int shift = 7; byte >= 0x80 && shift < 64; shift += 7) {
    byte = *in++;
    value |= (byte & 0x7f) << shift;
  }
  return value;
}

// A varint of 65 bits: the lowest says whether the number in the others was divided by 256.
inline void put_flagged(uint8_t*& out, uint64_t value, bool scaled) {
  const uint64_t high = value >> 6;
  *out++ = static_cast<uint8_t>((high != 0 ? 0x80 : 0) | (value & 0x3f) << 1 | (scaled ? 1 : 0));
  if (high != 0) put_varint(out, high);
}

inline uint64_t get_flagged(const uint8_t*& in, int& shift) {
  const uint64_t first = *in++;
  shift = static_cast<int>(first & 1) * 8;
  const uint64_t low = (first >> 1) & 0x3f;
  return first < 0x80 ? low : low | get_varint(in) << 6;
}

// Small distances, in either direction, become small numbers.
inline uint64_t zigzag(int64_t value) { return static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63); }
inline uint64_t unzigzag(uint64_t value) { return value >> 1 ^ (0 - (value & 1)); }

}  // namespace vramtrace::trace
