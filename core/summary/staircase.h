// One process's footprint on one device at every change, so that processes can be added up instant by
// instant.
//
// Past a number of steps, neighbours are merged into one that keeps their lowest and highest level. A sum is
// then known only between two bounds, which are never wrong.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace vramtrace::summary {

// Lasts until the next one.
struct Step {
  uint64_t time;
  int64_t low;
  int64_t high;

  void cover(const Step& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

class Staircase {
 public:
  explicit Staircase(size_t most_steps) : most_steps_(std::max<size_t>(most_steps / 2 * 2, 2)) {}

  void set(uint64_t time, int64_t level) {
    if (level != level_) add({time, level, level});
  }
  int64_t level() const { return level_; }

  // The last level gets a step of its own, since it may last long.
  std::vector<Step> finish() &&;

 private:
  void add(const Step& step);

  size_t most_steps_;
  size_t changes_per_step_ = 1;
  size_t room_in_last_ = 0;
  int64_t level_ = 0;
  uint64_t changed_at_ = 0;
  std::vector<Step> steps_;
};

// The highest sum of the staircases, which are zero before their first step. `time` is that of `low`.
Step highest_sum(const std::vector<std::vector<Step>>& staircases);

}  // namespace vramtrace::summary
