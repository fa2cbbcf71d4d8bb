// Calls that ran out of memory, and what came of them.
//
// A thread's failures in a row at one place are an episode, which its next allocation ends. Episodes that end
// alike at one place are merged, and keep the evidence of the first.
//
// A search spans episodes. It lasts while no failed size is larger than the one before it, which holds for a
// shrinking loop, for halving until the card is full, and for bisection.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/ledger/ledger.h"

namespace vramtrace::ledger {

enum class Recovery : uint8_t {
  None,
  Retried,  // The same request then succeeded.
  Smaller,  // The same place then got less.
};

// What was read just before a call's record, on its thread.
struct Evidence {
  std::optional<trace::HostReading> host;
  std::optional<trace::HostReading> earlier_host;
  std::optional<uint64_t> free;
  std::vector<trace::Neighbour> neighbours;
};

// One failed call, and how full its device was.
struct Attempt {
  trace::Call call;
  Levels levels;
  std::optional<uint64_t> free;
};

// Attempts that wait for one timeout differ only by noise, and then the first says most.
inline bool is_clearly_slower(const Attempt& a, const Attempt& b) {
  return a.call.duration / 3 * 2 >= b.call.duration;
}

// A failed call and its post-mortem.
struct FailedCall {
  trace::Call call;
  trace::Action action = trace::Action::Other;
  trace::Memory memory = trace::Memory::Device;
  bool is_tensor = false;
  trace::StringId kernel = 0;
  uint64_t local_per_thread = 0;
  std::optional<trace::FftPlan> plan;  // That failed with it: `call` is the plan's own, or one inside it.
  Snapshot snapshot;
  Evidence evidence;
};

// The call is the first episode's last attempt.
struct Failure : FailedCall {
  bool refused = false;  // Some attempt was, by `--limit`.
  Recovery recovery = Recovery::None;
  uint64_t granted_bytes = 0;
  bool program_went_on = false;  // After the last episode, it got memory elsewhere.
  uint64_t episodes = 1;
  uint64_t attempts = 0;
  Ticks in_failed_calls = 0;
  Ticks until_recovered = 0;
  Ticks began = 0;
  Attempt slowest;  // Of attempts that took about as long, the first.
  Tally freed_meanwhile;
};

struct Search {
  struct Step {
    uint64_t bytes;
    bool granted;
  };

  Attempt first;
  trace::Memory memory = trace::Memory::Device;
  trace::StackId loop = 0;  // The first attempt may stand before the loop, on a line of its own.
  std::vector<Step> steps;  // The first few.
  uint64_t calls_in_loop = 0;
  uint64_t failed_sizes = 1;
  uint64_t smallest_failed = 0;
  uint64_t largest_granted = 0;
  Ticks slowest = 0;

  // These add up the searches at one place, where the fields above describe the first.
  uint64_t times = 1;
  uint64_t failures = 0;
  Ticks in_failed_calls = 0;
};

class Failures {
 public:
  explicit Failures(const StackTraits& traits) : traits_(traits) {}

  bool any_open() const { return !open_.empty() || !searching_.empty(); }

  void failed(uint32_t thread, const FailedCall& failed_call);
  void succeeded(uint32_t thread, const trace::Call& call, trace::Memory memory);
  void freed(uint32_t thread, Tally amount);
  void end(uint32_t thread);
  void finish();

  const std::vector<Failure>& all() const { return merged_; }  // In order of time.
  const std::vector<Search>& searches() const { return searches_; }

 private:
  bool same_place(trace::StackId a, trace::StackId b) const { return traits_.place(a) == traits_.place(b); }
  void add_attempt(uint32_t thread, const FailedCall& failed_call);
  void close(uint32_t thread);
  void search_failed(uint32_t thread, const Attempt& attempt, trace::Memory memory);
  void search_succeeded(uint32_t thread, const trace::Call& call, trace::Memory memory);
  void end_search(uint32_t thread);

  const StackTraits& traits_;
  std::map<uint32_t, Failure> open_;
  std::map<std::tuple<uint32_t, trace::DeviceId, Recovery, trace::Outcome>, size_t> positions_;
  std::vector<Failure> merged_;
  std::map<uint32_t, Search> searching_;
  std::map<std::tuple<uint32_t, trace::DeviceId, bool>, size_t> search_positions_;
  std::vector<Search> searches_;
};

}  // namespace vramtrace::ledger
