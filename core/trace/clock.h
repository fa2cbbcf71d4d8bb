#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/trace/definitions.h"

namespace vramtrace::trace {

// Turns one process's ticks into seconds. Times count from when the library was loaded.
class Clock {
 public:
  Clock() = default;
  explicit Clock(const std::vector<Anchor>& anchors) {
    if (anchors.empty()) return;
    origin_ = anchors.front();
    const Anchor& last = anchors.back();
    if (last.ticks > origin_.ticks && last.monotonic_ns > origin_.monotonic_ns) {
      seconds_per_tick_ = static_cast<double>(last.monotonic_ns - origin_.monotonic_ns) * 1e-9 /
                          static_cast<double>(last.ticks - origin_.ticks);
    }
  }

  double seconds(Ticks duration) const { return static_cast<double>(duration) * seconds_per_tick_; }
  double time(Ticks instant) const { return instant > origin_.ticks ? seconds(instant - origin_.ticks) : 0; }

  // Comparable between processes. It saturates after a century, which only a damaged file reaches.
  uint64_t wall_ns_after(double seconds) const {
    constexpr double kLongest = 4e18;
    return origin_.wall_ns + static_cast<uint64_t>(std::clamp(seconds * 1e9, 0.0, kLongest));
  }
  uint64_t wall_ns(Ticks instant) const { return wall_ns_after(time(instant)); }

  // Saturates, so that any time that a user types is usable.
  Ticks ticks(double duration) const {
    constexpr Ticks kForever = Ticks{1} << 62;
    const double count = duration / seconds_per_tick_;
    return count < static_cast<double>(kForever) ? static_cast<Ticks>(count) : kForever;
  }

  const Anchor& origin() const { return origin_; }

 private:
  Anchor origin_;
  double seconds_per_tick_ = 0;  // Stays 0 only where the anchors were lost to damage.
};

}  // namespace vramtrace::trace
