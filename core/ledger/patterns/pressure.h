// How long large allocations took against how much memory was free, for calls of like size from one stack.
#pragma once

#include <bit>
#include <map>

#include "core/ledger/ledger.h"

namespace vramtrace::ledger {

class Pressure {
 public:
  struct Sample {
    int64_t bytes = 0;
    int64_t taken_before = 0;  // Of the device, by this process and as far as is known by others.
    Ticks time = 0;            // In the allocation, and in its free where that came next.
    int64_t host_resident = 0;
  };
  using Key = std::tuple<trace::StackId, trace::DeviceId, int>;

  explicit Pressure(const Ledger& ledger) : ledger_(ledger), others_(ledger.books().size()) {}

  void on(const trace::Acquire& call, const Allocation& allocation) {
    constexpr int64_t kLargeBytes = int64_t{8} << 20;
    constexpr size_t kMostSamples = 256;
    constexpr size_t kMostKeys = 512;
    latest_.reset();
    if (allocation.bytes < kLargeBytes) return;
    const Key key{call.stack, call.device, std::bit_width(call.bytes)};
    if (by_key_.size() == kMostKeys && !by_key_.contains(key)) return;
    std::vector<Sample>& samples = by_key_[key];
    // Keeps the first calls and the latest, since memory tends to get tighter with time.
    if (samples.size() == kMostSamples)
      samples.erase(samples.begin() + kMostSamples / 2, samples.end() - kMostSamples / 4);
    const int64_t taken =
        ledger_.books()[call.device].levels().footprint() - allocation.bytes + others_[call.device];
    samples.push_back({allocation.bytes, taken, call.duration, host_resident_});
    latest_ = key;
    latest_address_ = call.address;
    awaits_reading_ = true;
  }

  void on(const trace::Release& call) {
    if (!latest_ || call.address != latest_address_) return;
    by_key_[*latest_].back().time += call.duration;
    latest_.reset();
  }

  // A slow allocation is followed by readings, which then belong to it.
  void on(const trace::HostReading& reading) {
    host_resident_ = bounded(reading.resident);
    if (latest_ && awaits_reading_) by_key_[*latest_].back().host_resident = host_resident_;
  }

  void on(const trace::Reading& reading) {
    const bool belongs = std::exchange(awaits_reading_, false);
    if (!reading.has_free || !reading.has_footprint) return;
    const int64_t others =
        ledger_.capacity(reading.device) - bounded(reading.free) - bounded(reading.footprint);
    if (belongs && latest_) by_key_[*latest_].back().taken_before += others - others_[reading.device];
    others_[reading.device] = others;
  }

  const std::map<Key, std::vector<Sample>>& samples() const { return by_key_; }

 private:
  friend class Checkpoint;

  const Ledger& ledger_;
  std::vector<int64_t> others_;
  int64_t host_resident_ = 0;
  std::map<Key, std::vector<Sample>> by_key_;
  std::optional<Key> latest_;
  uint64_t latest_address_ = 0;
  bool awaits_reading_ = false;
};

}  // namespace vramtrace::ledger
