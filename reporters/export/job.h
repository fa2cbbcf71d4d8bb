// What an export reads: the processes of a run, one at a time.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/summary/replayed_process.h"

namespace vramtrace::reporters {

class Job {
 public:
  Job(const trace::Run& run, symbols::Names& names);

  // `write` must replay the process that it is given.
  void for_each_process(const std::function<void(summary::ReplayedProcess&)>& write);

  // Nanoseconds since the job's first process started, by the hosts' wall clocks.
  uint64_t time_ns(const trace::Clock& clock, trace::Ticks instant) const {
    const uint64_t origin = clock.origin().wall_ns;
    return origin - std::min(origin, started_ns_) + duration_ns(clock.time(instant));
  }
  static uint64_t duration_ns(double seconds) {
    return static_cast<uint64_t>(std::min(seconds * 1e9, 0x1p62));
  }

  // Why events may be missing. Final after `for_each_process`.
  const std::vector<std::string>& problems() const { return problems_; }
  // From when every process has each event, if one was folded. Final likewise.
  std::optional<uint64_t> folded_until_ns() const { return folded_until_ns_; }

 private:
  const trace::Run& run_;
  symbols::Names& names_;
  uint64_t started_ns_ = UINT64_MAX;
  std::vector<std::string> problems_;
  std::optional<uint64_t> folded_until_ns_;
};

}  // namespace vramtrace::reporters
