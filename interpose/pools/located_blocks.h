// For pools that deal out any kind of memory and do not say which. The driver is asked where each block lies,
// and one in host memory is left out.
#pragma once

#include "interpose/pools/blocks.h"

namespace vramtrace::interpose::pools {

// Where the last block of each of a library's allocators lay, which is where its next failure is. Allocators
// that share a slot take turns in it.
class Whereabouts {
 public:
  template <class AddDetails>
  void report_taken(Pool& pool, const void* frame, const void* allocator, const void* address, uint64_t bytes,
                    AddDetails&& add_details) {
    const int saved_errno = errno;
    const device::Device* const device = device::holding(address);
    errno = saved_errno;
    std::atomic<uint64_t>& slot = slot_of(allocator);
    if (const uint64_t entry = number(allocator) << kIdBits | id_of(device);
        slot.load(std::memory_order_relaxed) != entry)
      slot.store(entry, std::memory_order_relaxed);
    if (device != nullptr) pools::report_taken(pool, frame, place_of(*device), address, bytes, add_details);
  }

  template <class AddDetails>
  void report_refused(Pool& pool, const void* frame, const void* allocator, uint64_t bytes,
                      AddDetails&& add_details) {
    const uint64_t entry = slot_of(allocator).load(std::memory_order_relaxed);
    const bool is_known = entry >> kIdBits == number(allocator);
    const device::Device* const device =
        is_known ? device::with_id(entry % (1 << kIdBits)) : device::current();
    if (device != nullptr) pools::report_refused(pool, frame, place_of(*device), bytes, add_details);
  }

 private:
  static constexpr int kIdBits = 12;

  std::atomic<uint64_t>& slot_of(const void* allocator) {
    return slots_[mix(number(allocator), 0) % slots_.size()];
  }

  std::array<std::atomic<uint64_t>, 256> slots_{};
};

inline constinit Whereabouts whereabouts;

// A pool that has dealt out only host memory must not start a trace.
inline void report_freed_anywhere(Pool& pool, const void* frame, const void* address) {
  if (pool.id.load(std::memory_order_relaxed) != 0) report_freed(pool, frame, address);
}

}  // namespace vramtrace::interpose::pools
