// The one pass over a process's events. Every output takes its numbers from here.
#pragma once

#include <optional>

#include "core/ledger/call_times.h"
#include "core/ledger/failures.h"
#include "core/ledger/fft_plans.h"
#include "core/ledger/ledger.h"
#include "core/ledger/patterns/patterns.h"
#include "core/ledger/phases.h"
#include "core/ledger/timeline.h"

namespace vramtrace::ledger {

struct ReplayOptions {
  Ticks first = 0;  // The span of the events.
  Ticks last = 0;
  Ticks slow_call = 0;
  std::optional<Ticks> snapshot_at;
};

class Replay {
 public:
  Replay(const trace::Definitions& definitions, StackTraits traits, const ReplayOptions& options);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay() = default;

  void advance(Ticks now, uint32_t thread) {
    if (now > snapshot_at_) [[unlikely]]
      take_snapshots();
    timeline.advance(now);
    ledger.advance(now, thread);
    now_ = now;
    thread_ = thread;
  }

  void on(const trace::Acquire& call);
  void on(const trace::Release& call);
  void on(const trace::Map& call);
  void on(const trace::Unmap& call);
  void on(const trace::Operation& call);
  void on(const trace::FftPlan& plan);
  void on(const trace::Reading& reading);
  void on(const trace::Reserve& reserve);
  void on(const trace::HostReading& reading);
  void on(const trace::Neighbour& neighbour);
  void on(const trace::Phase& phase);
  void on(const trace::ManagedUse& use);
  void finish();

  Ticks end() const { return now_; }

  const StackTraits traits;
  Ledger ledger;
  Timeline timeline;
  Phases phases;
  Failures failures;
  CallTimes calls;
  FftPlans fft_plans;
  Patterns patterns;
  uint64_t failed_requests = 0;
  uint64_t refused_requests = 0;
  std::optional<trace::HostReading> last_host;
  std::vector<Snapshot> snapshots;  // By device, at `snapshot_at`.

 private:
  void take_snapshots();
  void every_demand_changed();

  Ticks snapshot_at_;
  Ticks now_ = 0;
  uint32_t thread_ = 0;
};

}  // namespace vramtrace::ledger
