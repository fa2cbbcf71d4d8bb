#include "interpose/cuda/managed_ranges.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "interpose/base/contain.h"
#include "interpose/base/per_process.h"

namespace vramtrace::interpose::cuda {
namespace {

constexpr uint64_t kHostPageBytes = 4096;

struct Ranges {
  std::mutex mutex;
  std::map<uint64_t, uint64_t> bytes_at;
  std::atomic<size_t> count{0};
};

// mincore reports a managed page as resident only while it is on the host.
uint64_t bytes_on_host(uint64_t address, uint64_t bytes, uint64_t most_samples) {
  const uint64_t samples = std::clamp<uint64_t>(bytes / kHostPageBytes, 1, most_samples);
  uint64_t on_host = 0;
  for (uint64_t sample = 0; sample < samples; ++sample) {
    const uint64_t page = (address + bytes / samples * sample + bytes / samples / 2) & ~(kHostPageBytes - 1);
    unsigned char resident = 0;
    if (mincore(reinterpret_cast<void*>(page), kHostPageBytes, &resident) == 0) on_host += resident & 1;
  }
  return on_host == samples ? bytes : bytes / samples * on_host;
}

}  // namespace

void add_managed_range(uint64_t address, uint64_t bytes) noexcept {
  contain([&] {
    auto& ranges = per_process<Ranges>();
    const std::lock_guard lock(ranges.mutex);
    ranges.bytes_at[address] = bytes;
    ranges.count = ranges.bytes_at.size();
  });
}

void remove_managed_range(uint64_t address) noexcept {
  if (!has_managed_ranges()) return;
  auto& ranges = per_process<Ranges>();
  const std::lock_guard lock(ranges.mutex);
  ranges.bytes_at.erase(address);
  ranges.count = ranges.bytes_at.size();
}

bool has_managed_ranges() { return per_process<Ranges>().count.load(std::memory_order_relaxed) != 0; }

uint64_t managed_bytes_off_host() {
  constexpr uint64_t kSamples = 64;
  auto& ranges = per_process<Ranges>();
  const std::lock_guard lock(ranges.mutex);
  uint64_t off_host = 0;
  for (const auto& [address, bytes] : ranges.bytes_at) {
    off_host += bytes - bytes_on_host(address, bytes, std::max<uint64_t>(kSamples / ranges.count, 1));
  }
  return off_host;
}

}  // namespace vramtrace::interpose::cuda
