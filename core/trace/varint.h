// Numbers of one to nine bytes. The first byte's trailing zero bits count the bytes that follow, and the bits
// above them are the number; a first byte of zero is followed by all 64 bits. Lengths vary at random, and
// this form needs no branch to find them.
//
// Callers leave room after the cursor, so nothing checks bounds. Writing may put zeros past the number.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace vramtrace::trace {

constexpr int kMaxVarintBytes = 9;

inline void put_long(uint8_t*& out, uint64_t value) {
  *out = 0;
  std::memcpy(out + 1, &value, sizeof value);
  out += kMaxVarintBytes;
}

[[gnu::always_inline]] inline void put_varint(uint8_t*& out, uint64_t value) {
  if (value >> 56 != 0) [[unlikely]]
    return put_long(out, value);
  const unsigned further_bytes =
      static_cast<unsigned>(std::bit_width(value | 1) - 1) * 37 >> 8;  // Divides by 7.
  const uint64_t word = (value * 2 + 1) << further_bytes;
  std::memcpy(out, &word, sizeof word);
  out += further_bytes + 1;
}

[[gnu::always_inline]] inline uint64_t get_varint(const uint8_t*& in) {
  uint64_t word = 0;
  std::memcpy(&word, in, sizeof word);
  if (static_cast<uint8_t>(word) == 0) [[unlikely]] {
    std::memcpy(&word, in + 1, sizeof word);
    in += kMaxVarintBytes;
    return word;
  }
  static constexpr std::array<uint64_t, 8> kMasks{
      0x7f, 0x3fff, 0x1fffff, 0xfffffff, 0x7ffffffff, 0x3ffffffffff, 0x1ffffffffffff, 0xffffffffffffff};
  const auto further_bytes = static_cast<size_t>(__builtin_ctzll(word));
  in += further_bytes + 1;
  return word >> 1 >> further_bytes & kMasks[further_bytes];
}

// Sizes and distances are mostly multiples of 256. The lowest bit of a short form says that `quotient`, the
// number divided by 256, stands for it.
[[gnu::always_inline]] inline void put_scaled(uint8_t*& out, uint64_t value, uint64_t quotient,
                                              bool divides) {
  if (value >> 55 != 0) [[unlikely]]
    return put_long(out, value);
  const uint64_t chosen = 0 - static_cast<uint64_t>(divides);
  put_varint(out, ((quotient * 2 + 1) & chosen) | (value * 2 & ~chosen));
}

[[gnu::always_inline]] inline uint64_t get_scaled(const uint8_t*& in, int& shift) {
  shift = 0;
  if (*in == 0) [[unlikely]]
    return get_varint(in);
  const uint64_t flagged = get_varint(in);
  shift = static_cast<int>(flagged & 1) * 8;
  return flagged >> 1;
}

// Small distances, in either direction, become small numbers.
inline uint64_t zigzag(int64_t value) {
  return static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
}
inline uint64_t unzigzag(uint64_t value) { return value >> 1 ^ (0 - (value & 1)); }

}  // namespace vramtrace::trace
