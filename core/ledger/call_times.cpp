#include "core/ledger/call_times.h"

#include <algorithm>

namespace vramtrace::ledger {

Ticks CallTotals::quantile(double share) const {
  const double wanted = static_cast<double>(count - failures) * share;
  uint64_t seen = 0;
  for (size_t bin = 0; bin < durations.size(); ++bin) {
    seen += durations[bin];
    if (seen != 0 && static_cast<double>(seen) >= wanted) return bin_floor(bin);
  }
  return 0;
}

void CallTimes::add(trace::StringId api) {
  by_api_.resize(std::max<size_t>(by_api_.size(), api + size_t{1}));
  by_api_[api] = std::make_unique<CallTotals>();
}

void CallTimes::keep(const SlowCall& call) {
  constexpr size_t kKept = 4096;
  const auto duration = [](const SlowCall& slow) { return slow.call.duration; };
  slowest_.push_back(call);
  std::ranges::push_heap(slowest_, std::greater{}, duration);
  if (slowest_.size() <= kKept) return;
  std::ranges::pop_heap(slowest_, std::greater{}, duration);
  slowest_.pop_back();
}

}  // namespace vramtrace::ledger
