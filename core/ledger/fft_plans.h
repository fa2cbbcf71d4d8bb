// cuFFT's plans, each with the driver memory that was taken inside it. Like plans from one stack are merged.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "core/trace/events.h"

namespace vramtrace::ledger {

struct PlanTotals {
  trace::FftPlan plan;  // The first. With an `nx` of 0, it stands for the shapes past the first 8,192.
  uint64_t count = 0;
  trace::Ticks time = 0;  // In making and destroying them.
  int64_t taken = 0;      // By one of them, and still held when it was made.
  uint64_t refused = 0;   // The request that failed inside it, if one did.
  uint64_t live = 0;
  uint64_t most_live = 0;
};

class FftPlans {
 public:
  void nested(const trace::Call& call, int64_t change);
  void on(trace::FftPlan plan);
  void destroyed(const trace::Operation& call);

  const std::vector<PlanTotals>& all() const { return plans_; }

 private:
  friend class Checkpoint;

  struct Nested {
    int64_t taken = 0;
    uint64_t refused = 0;
  };
  using Key = std::tuple<uint64_t, uint64_t, uint64_t, uint64_t, trace::StringId, trace::StringId,
                         trace::StackId, uint32_t>;

  static Key key_of(const trace::FftPlan& plan);

  std::map<uint32_t, Nested> being_made_;
  std::map<Key, size_t> positions_;
  std::multimap<uint64_t, size_t> handles_;  // Two versions of cuFFT can give out the same handle.
  std::vector<PlanTotals> plans_;
};

}  // namespace vramtrace::ledger
