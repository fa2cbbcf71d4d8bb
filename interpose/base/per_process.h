#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>

namespace vramtrace::interpose {

// Even, and different in a forked child from what it was in any ancestor.
inline constinit std::atomic<uint32_t> process_epoch{2};

template <class T>
[[gnu::noinline, gnu::cold]] void build_once(void* storage, std::atomic<uint32_t>& built) noexcept {
  const uint32_t epoch = process_epoch;
  for (uint32_t seen = 0; (seen = built.load(std::memory_order_acquire)) != epoch;) {
    if (seen != epoch + 1 && built.compare_exchange_strong(seen, epoch + 1)) {
      new (storage) T;
      built.store(epoch, std::memory_order_release);
    } else {
      sched_yield();
    }
  }
}

// A global that works before any constructor and after every destructor, and that a forked child finds
// fresh, whatever locks other threads held in it. T's constructor must not allocate.
template <class T>
[[gnu::always_inline]] inline T& per_process() noexcept {
  alignas(T) static constinit std::array<std::byte, sizeof(T)> storage{};
  static constinit std::atomic<uint32_t> built{0};
  if (built.load(std::memory_order_acquire) != process_epoch.load(std::memory_order_relaxed))
    build_once<T>(storage.data(), built);
  return *std::launder(reinterpret_cast<T*>(storage.data()));
}

}  // namespace vramtrace::interpose
