// Frees that were slow enough to have a stack, summed by that stack.
#pragma once

#include <map>
#include <utility>

#include "core/ledger/levels.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

class SlowFrees {
 public:
  struct Totals {
    // Those that waited for kernels.
    uint64_t waits = 0;
    trace::Ticks waited = 0;
    trace::Call longest;

    // Those that gave a framework's segments back, in bursts with no allocation in between.
    uint64_t flushes = 0;
    int64_t flushed_bytes = 0;
    uint64_t last_flush = 0;
    trace::Ticks flushing_from = 0;
    trace::Ticks flushing_until = 0;
  };

  explicit SlowFrees(trace::Ticks millisecond) : millisecond_(millisecond) {}

  // Well above what unmapping the memory takes.
  bool waited_for_kernels(const trace::Call& call, bool after_launch, int64_t bytes, bool pinned) const {
    const auto bytes_in_a_millisecond = int64_t{pinned ? 2 : 128} << 20;
    return after_launch && call.duration > millisecond_ * (1 + bytes / bytes_in_a_millisecond);
  }

  void allocated() { ++allocations_; }

  void on(const trace::Release& call, int64_t bytes, Use use, bool waited) {
    if (use == Use::Segment) {
      Totals& totals = by_stack_[call.stack];
      if (std::exchange(totals.last_flush, allocations_) != allocations_) ++totals.flushes;
      if (totals.flushed_bytes == 0) totals.flushing_from = call.start;
      totals.flushing_until = std::max(call.end(), totals.flushing_from);
      totals.flushed_bytes += bytes;
    } else if (waited) {
      Totals& totals = by_stack_[call.stack];
      ++totals.waits;
      totals.waited += call.duration;
      if (call.duration > totals.longest.duration) totals.longest = call;
    }
  }

  const std::map<trace::StackId, Totals>& by_stack() const { return by_stack_; }

 private:
  friend class Checkpoint;

  trace::Ticks millisecond_;
  uint64_t allocations_ = 0;
  std::map<trace::StackId, Totals> by_stack_;
};

}  // namespace vramtrace::ledger
