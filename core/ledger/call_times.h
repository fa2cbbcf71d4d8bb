// How often each function was called and how long it took, and the slowest calls themselves.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "core/ledger/log_scale.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

using trace::Ticks;

struct CallTotals {
  uint64_t count = 0;
  uint64_t failures = 0;
  uint64_t bytes = 0;
  Ticks time = 0;
  std::array<uint64_t, kLogBins> durations{};  // Of the calls that succeeded.

  // The duration that this share of the successful calls stayed within, rounded down.
  Ticks quantile(double share) const;
};

struct SlowCall {
  enum class Kind : uint8_t { Allocation, Free, Other };

  trace::Call call;
  Kind kind = Kind::Other;
  int64_t bytes = 0;         // For a free, the allocation's.
  bool moves_pages = false;  // It pins or migrates host pages, which takes far longer for each byte.
  bool after_launch = false;
};

class CallTimes {
 public:
  explicit CallTimes(Ticks slow) : slow_(slow) {}

  // True if the call is slow enough to pass to `keep`.
  bool count(const trace::Call& call) {
    if (call.api >= by_api_.size() || !by_api_[call.api]) [[unlikely]]
      add(call.api);
    CallTotals* const totals = by_api_[call.api].get();
    ++totals->count;
    totals->time += call.duration;
    if (call.failed()) [[unlikely]] {
      ++totals->failures;
      return false;
    }
    totals->bytes += call.bytes;
    ++totals->durations[log_bin(call.duration)];
    return call.duration > slow_;
  }

  void keep(const SlowCall& call);

  const std::vector<std::unique_ptr<CallTotals>>& by_api() const { return by_api_; }
  const std::vector<SlowCall>& slowest() const { return slowest_; }

 private:
  friend class Checkpoint;

  void add(trace::StringId api);

  std::vector<std::unique_ptr<CallTotals>> by_api_;
  Ticks slow_;
  std::vector<SlowCall> slowest_;  // A heap, with the fastest on top.
};

}  // namespace vramtrace::ledger
