// A replay as the exports over time need it: each call in plain terms, and each change of a device's levels.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/frame.h"
#include "core/model/levels.h"
#include "core/trace/clock.h"
#include "core/trace/events.h"
#include "core/trace/layout.h"

namespace vramtrace::model {

struct Event {
  trace::Ticks now = 0;  // When the ledger took it in. It never falls.
  uint32_t thread = 0;
  const trace::Call* call = nullptr;  // It is null for a reading.
  std::string_view kind;
  uint64_t address = 0;
  trace::DeviceId device = 0;  // For a free, the allocation's.
  uint64_t bytes = 0;          // For a free, what it gave back.
  trace::StringId kernel = 0;
  trace::PoolId pool = 0;         // The one that dealt a block out or took it back.
  trace::StringId nn_module = 0;  // These two are as in trace::Acquire.
  trace::StringId shape = 0;
  const Levels* levels = nullptr;  // That device's, afterwards.
};

constexpr std::string_view name_of(trace::Outcome outcome) {
  switch (outcome) {
    case trace::Outcome::Success: return "success";
    case trace::Outcome::OutOfMemory: return "out_of_memory";
    case trace::Outcome::TooLarge: return "too_large";
    case trace::Outcome::Refused: return "refused";
    default: return "error";
  }
}

// A writer hears of the levels of each device that a record changed, and then of the record: as a phase, or
// as an event if it is a call or changed something.
class EventWriter {
 public:
  virtual void levels(trace::Ticks now, trace::DeviceId device, const Levels& levels) = 0;
  virtual void event(const Event& event) = 0;
  virtual void phase(trace::Ticks now, const trace::Phase& phase, uint32_t thread) = 0;
  virtual void finish(trace::Ticks end) = 0;

 protected:
  ~EventWriter() = default;
};

inline uint64_t duration_ns(double seconds) { return static_cast<uint64_t>(std::min(seconds * 1e9, 0x1p62)); }

struct ProcessEvents {
  const trace::Definitions& definitions;
  const trace::Clock& clock;
  const std::vector<trace::RunningCall>& running_calls;
  uint64_t started_ns = 0;  // After the job's first process, by the hosts' wall clocks.
  std::vector<std::string> device_names;
  std::function<const NamedStack&(trace::StackId)> site;
  std::function<std::string(trace::StringId)> kernel_name;
  std::function<void(EventWriter&)> replay;  // Call it once.

  uint64_t time_ns(trace::Ticks instant) const { return started_ns + duration_ns(clock.time(instant)); }
};

class EventSource {
 public:
  virtual void for_each_process(const std::function<void(const ProcessEvents&)>& write) = 0;

 protected:
  ~EventSource() = default;
};

}  // namespace vramtrace::model
