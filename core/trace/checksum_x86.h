// CRC-32C of a growing payload, by whole words, the last one padded with zeros.
#pragma once

#include <nmmintrin.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace vramtrace::trace {

// Also a hash of one instruction.
inline uint32_t crc_of(uint64_t number) { return static_cast<uint32_t>(_mm_crc32_u64(0, number)); }

class Checksum {
 public:
  Checksum() = default;
  Checksum(uint32_t lane, uint32_t sequence) : crc_(_mm_crc32_u64(~0U, uint64_t{lane} << 32 | sequence)) {}

  // `length` never shrinks between calls, and eight zero bytes follow it.
  uint32_t extend(const uint8_t* payload, size_t length) {
    for (; summed_ + 24 <= length; summed_ += 8) [[unlikely]] crc_ = _mm_crc32_u64(crc_, word(payload));
    // An event adds no, one or two words, at random, so these do not branch.
    step_if_whole(payload, length);
    step_if_whole(payload, length);
    return _mm_crc32_u16(static_cast<uint32_t>(_mm_crc32_u64(crc_, word(payload))),
                         static_cast<uint16_t>(length));
  }

 private:
  uint64_t word(const uint8_t* payload) const {
    uint64_t value = 0;
    std::memcpy(&value, payload + summed_, sizeof value);
    return value;
  }

  void step_if_whole(const uint8_t* payload, size_t length) {
    const uint64_t whole = 0 - static_cast<uint64_t>(summed_ + 8 <= length);
    crc_ ^= (crc_ ^ _mm_crc32_u64(crc_, word(payload))) & whole;
    summed_ += 8 & whole;
  }

  uint64_t crc_ = 0;
  size_t summed_ = 0;
};

}  // namespace vramtrace::trace
