// Pool allocations that had to take back memory which the pool had given up.
#pragma once

#include <map>
#include <utility>

#include "core/ledger/levels.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

class PoolCycles {
 public:
  struct Regrowths {
    uint64_t count = 0;
    trace::Ticks time = 0;
    int64_t largest_reserve = 0;
    uint64_t release_threshold = 0;
  };

  void on(const trace::Reserve& reserve, int64_t before) {
    if (reserve.layer != trace::Layer::Pool) return;
    const int64_t change = bounded(reserve.bytes) - before;
    int64_t& given_up = given_up_[reserve.device];
    if (change > 0 && given_up > 0) regrown_ = reserve;
    given_up = std::max<int64_t>(given_up - change, 0);
  }

  // The reserve is read just before the record of the allocation that grew it.
  void on(const trace::Acquire& call) {
    if (regrown_.bytes == 0) [[likely]]
      return;
    Regrowths& regrowths = by_stack_[call.stack];
    ++regrowths.count;
    regrowths.time += call.duration;
    regrowths.largest_reserve =
        std::max(regrowths.largest_reserve, bounded(std::exchange(regrown_.bytes, 0)));
    regrowths.release_threshold = regrown_.release_threshold;
  }

  const std::map<trace::StackId, Regrowths>& by_stack() const { return by_stack_; }

 private:
  friend class Checkpoint;

  std::map<trace::DeviceId, int64_t> given_up_;
  trace::Reserve regrown_;
  std::map<trace::StackId, Regrowths> by_stack_;
};

}  // namespace vramtrace::ledger
