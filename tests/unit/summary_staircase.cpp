#include <random>

#include "core/summary/staircase.h"
#include "tests/unit/catch.h"

namespace vramtrace::summary {

TEST_CASE("A sum of staircases is exact while steps fit, and bounds the truth once they are merged") {
  constexpr size_t kProcesses = 3;
  constexpr uint64_t kChanges = 3000;
  const size_t most_steps = GENERATE(2, 7, 100, 3000);
  std::mt19937 random(most_steps);
  std::vector staircases(kProcesses, Staircase(most_steps));
  int64_t truth = 0;
  for (uint64_t time = 1; time <= kChanges; ++time) {
    staircases[random() % kProcesses].set(time, static_cast<int64_t>(random() % 1000));
    int64_t sum = 0;
    for (const Staircase& staircase : staircases) sum += staircase.level();
    truth = std::max(truth, sum);
  }

  std::vector<std::vector<Step>> steps;
  for (Staircase& staircase : staircases) {
    steps.push_back(std::move(staircase).finish());
    CHECK(steps.back().size() <= most_steps + 1);
  }
  const Step highest = highest_sum(steps);
  CHECK(highest.low <= truth);
  CHECK(truth <= highest.high);
  CHECK((highest.low == highest.high) == (most_steps == kChanges));
}

}  // namespace vramtrace::summary
