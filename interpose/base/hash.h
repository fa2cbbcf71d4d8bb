#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace vramtrace::interpose {

inline uint64_t mix(uint64_t a, uint64_t b) {
  const __uint128_t product = __uint128_t{a ^ 0x9e3779b97f4a7c15} * (b ^ 0xd6e8feb86659fd93);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// For keys that are addresses, whose low bits are all alike.
struct Hash {
  size_t operator()(uint64_t key) const { return mix(key, 0); }
  size_t operator()(const std::pair<uint64_t, uint64_t>& key) const { return mix(key.first, key.second); }
};

template <class RobinMap>
size_t table_bytes(const RobinMap& table) {
  return table.bucket_count() * (sizeof(typename RobinMap::value_type) + sizeof(uint64_t));
}

}  // namespace vramtrace::interpose
