// Hash tables for the ledger, whose speed is mostly theirs.
#pragma once

#include <sys/mman.h>
#include <tsl/robin_map.h>

#include <bit>
#include <cstdint>

#include "core/trace/checksum_x86.h"

namespace vramtrace::ledger {

// For keys whose low bits are all alike, such as addresses.
struct NumberHash {
  size_t operator()(uint64_t number) const { return trace::crc_of(number); }
};

// Asks for huge pages, since every lookup in a large table would otherwise miss the TLB.
template <class T>
struct HugePageAllocator : std::allocator<T> {
  HugePageAllocator() = default;
  template <class Other>
  HugePageAllocator(const HugePageAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    constexpr uintptr_t kPageBytes = 4096;
    T* const memory = std::allocator<T>::allocate(count);
    const uintptr_t first_page = (reinterpret_cast<uintptr_t>(memory) + kPageBytes) & -kPageBytes;
    if (count * sizeof(T) >= size_t{4} << 20)
      madvise(reinterpret_cast<void*>(first_page), count * sizeof(T) - 2 * kPageBytes, MADV_HUGEPAGE);
    return memory;
  }
};

template <class Key, class Value>
using NumberMap =
    tsl::robin_map<Key, Value, NumberHash, std::equal_to<Key>, HugePageAllocator<std::pair<Key, Value>>>;

// Call it before adding an entry. It keeps a small table nearly empty, as a collision is a mispredicted
// branch.
template <class Table>
void make_room(Table& table) {
  constexpr size_t kMostSparseBuckets = 16384;
  if (table.size() * 16 >= table.bucket_count() && table.bucket_count() < kMostSparseBuckets) [[unlikely]]
    table.rehash(std::max<size_t>(table.bucket_count() * 2, 64));
}

inline void prefetch_bytes(const void* first, size_t count) {
  for (size_t offset = 0; offset < count + 63; offset += 64)
    __builtin_prefetch(static_cast<const char*>(first) + offset);
  asm volatile("");  // GCC drops calls to a function that only prefetches.
}

// robin_map has no call for this. Its iterator is a pointer to a bucket, and a wrong address would do no
// harm.
template <class Table>
void prefetch(const Table& table, const typename Table::key_type& key) {
  constexpr size_t kBucketBytes = sizeof(typename Table::value_type) + alignof(typename Table::value_type);
  const size_t from_end = table.bucket_count() - (table.hash_function()(key) & (table.bucket_count() - 1));
  prefetch_bytes(
      reinterpret_cast<const char*>(std::bit_cast<uintptr_t>(table.end()) - from_end * kBucketBytes),
      2 * kBucketBytes);
}

}  // namespace vramtrace::ledger
