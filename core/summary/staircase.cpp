#include "core/summary/staircase.h"

#include <queue>

namespace vramtrace::summary {

void Staircase::add(const Step& step) {
  level_ = step.high;
  changed_at_ = step.time;
  if (room_in_last_ > 0) {
    --room_in_last_;
    return steps_.back().cover(step);
  }
  if (steps_.size() == most_steps_) {
    for (size_t index = 0; index < most_steps_ / 2; ++index) {
      steps_[index] = steps_[2 * index];
      steps_[index].cover(steps_[2 * index + 1]);
    }
    steps_.resize(most_steps_ / 2);
    changes_per_step_ *= 2;
  }
  steps_.push_back(step);
  room_in_last_ = changes_per_step_ - 1;
}

std::vector<Step> Staircase::finish() && {
  if (changes_per_step_ > 1) steps_.push_back({changed_at_, level_, level_});
  return std::move(steps_);
}

Step highest_sum(const std::vector<std::vector<Step>>& staircases) {
  using Next = std::pair<uint64_t, size_t>;
  std::priority_queue<Next, std::vector<Next>, std::greater<>> queue;
  for (size_t index = 0; index < staircases.size(); ++index) {
    if (!staircases[index].empty()) queue.emplace(staircases[index].front().time, index);
  }
  std::vector<size_t> taken(staircases.size());
  Step sum{};
  Step highest{};
  while (!queue.empty()) {
    const auto [time, index] = queue.top();
    queue.pop();
    const std::vector<Step>& steps = staircases[index];
    const size_t at = taken[index]++;
    const Step before = at == 0 ? Step{} : steps[at - 1];
    sum = {time, sum.low + steps[at].low - before.low, sum.high + steps[at].high - before.high};
    if (at + 1 < steps.size()) queue.emplace(steps[at + 1].time, index);
    highest.high = std::max(highest.high, sum.high);
    if (sum.low > highest.low) highest = {time, sum.low, highest.high};
  }
  return highest;
}

}  // namespace vramtrace::summary
