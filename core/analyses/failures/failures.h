// The calls that ran out of memory, and the fate of each.
//
// A thread's failures in a row at one place are an episode, which its next allocation ends. Episodes that end
// alike at one place are merged, and keep the post-mortem of the first. The last episode that the program did
// not recover from stays apart until the ending is known, since only that one can have been fatal.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/analyses/analysis.h"
#include "core/analyses/failures/searches.h"

namespace vramtrace::analyses {

// What was read just before a call's record, on its thread.
struct Evidence {
  std::optional<trace::HostReading> host;
  std::optional<trace::HostReading> earlier_host;
  std::optional<uint64_t> free;
  std::vector<trace::Neighbour> neighbours;

  VRAMTRACE_MEMBERS(host, earlier_host, free, neighbours)
};

struct Failure {
  // These describe the last attempt of the first episode.
  trace::Call call;
  trace::Action action = trace::Action::Other;
  trace::Memory memory = trace::Memory::Device;
  trace::PoolId pool = 0;  // The pool that could not deal out a block. It is 0 for a call to the driver.
  trace::StringId kernel = 0;
  uint64_t local_per_thread = 0;
  std::optional<trace::FftPlan> plan;  // It failed too. `call` is the plan's own, or one inside it.
  Snapshot snapshot;                   // Where very many places fail, the later ones have no holdings.
  Evidence evidence;

  bool refused = false;  // Some attempt was, by `--limit`.
  Fate fate = Fate::Unknown;
  bool thread_went_on = false;  // It got other memory afterwards.
  uint64_t granted_bytes = 0;
  uint64_t episodes = 1;
  uint64_t attempts = 0;
  Ticks in_failed_calls = 0;
  Ticks until_recovered = 0;
  Ticks began = 0;
  Attempt slowest;  // Of attempts that took about as long, it is the first.
  Tally freed_meanwhile;
  // The pool that refused without asking for more. It may be one that `pool` runs on, and is 0 if the driver
  // did fail.
  trace::PoolId capped_pool = 0;
  bool is_optional = false;
  trace::StringId nn_module = 0;
  trace::StringId shape = 0;

  VRAMTRACE_MEMBERS(call, action, memory, pool, kernel, local_per_thread, plan, snapshot, evidence, refused,
                    fate, thread_went_on, granted_bytes, episodes, attempts, in_failed_calls, until_recovered,
                    began, slowest, freed_meanwhile, capped_pool, is_optional, nn_module, shape)
};

// A failure whose fate is unknown may have ended the program, and so counts as an error too.
constexpr Severity severity_of(Fate fate) {
  return is_recovery(fate) ? Severity::Note : fate == Fate::Survived ? Severity::Warning : Severity::Error;
}

// Starts a finding about a failure, with its place, its instant and its fate.
Finding finding_about(const TracedProcess& process, std::string kind, Severity severity,
                      const Failure& failure);

class Failures final : public Tracker {
 public:
  struct Success {
    const trace::Call& call;
    trace::Memory memory = trace::Memory::Device;
    trace::PoolId pool = 0;
    bool is_segment = false;
    bool had_as_much = false;  // Its stack has been granted as much before.
  };

  explicit Failures(TracedProcess& process) : Tracker(process), searches_(process, state_.searches) {}

  void on(const Taking& event) {
    if (!state_.open.empty() || searches_.any_open()) [[unlikely]]
      on_success(event);
  }
  void on(const Acquired& event) {
    if (event.call.lacked_memory()) [[unlikely]]
      on_failure(event);
  }
  void on(const Released& event) {
    if (!state_.open.empty() && event.allocation && event.call.space != trace::Space::Block) [[unlikely]]
      freed(process_.ledger.thread(), {event.allocation->bytes, 1});
  }
  void on(const trace::Operation& call);
  void on(const trace::FftPlan& plan);
  void on(const trace::Reading& reading);
  void on(const trace::HostReading& reading);
  void on(const trace::Neighbour& neighbour);
  void transfer(trace::Archive& archive) override;
  void finish() override;

  // These are complete after `finish`. Failures are in order of time.
  const std::vector<Failure>& all() const { return state_.merged; }
  const std::vector<Search>& searches() const { return state_.searches.merged; }

  // The failure that ended the program, or after which it took no more memory and did not end well.
  const Failure* decisive() const;
  // That one if it is on this device, or else the worst there that the program did not recover from.
  const Failure* worst_on(trace::DeviceId device) const;

  const Evidence* evidence_so_far() const;

  // A checkpoint of format 1.0 has a journal of failures, which is read in through these. It lacks some.
  void failed(uint32_t thread, Failure attempt);
  void succeeded(uint32_t thread, const Success& success);
  void freed(uint32_t thread, Tally amount);
  void end(uint32_t thread);
  void restore(std::map<uint32_t, Evidence> evidence, uint64_t left_out);
  uint64_t left_out() const { return state_.left_out; }

 private:
  using GroupKey = std::tuple<uint32_t, trace::DeviceId, Fate, trace::Outcome, trace::PoolId>;

  struct State {
    std::map<uint32_t, Evidence> evidence;  // By thread.
    std::map<uint32_t, Failure> open;       // By thread.
    std::optional<Failure> last_unrecovered;
    std::vector<Failure> merged;
    Searches::State searches;
    std::map<trace::DeviceId, uint32_t> marked_by;  // The thread whose failure has the account's mark.
    uint64_t holders_read = 0;
    uint64_t allocations_at_last_failure = 0;
    uint64_t left_out = 0;

    VRAMTRACE_MEMBERS(evidence, open, last_unrecovered, merged, searches, marked_by, holders_read,
                      allocations_at_last_failure, left_out)
  };

  void on_success(const Taking& event);
  void on_failure(const Acquired& event);
  void reopen_last();
  void examine(Failure attempt);
  bool explain_open_failure(uint32_t thread, const trace::FftPlan& plan);
  void add_attempt(uint32_t thread, Failure attempt);
  Fate recovery_by(const Failure& failure, const Success& success) const;
  void close(uint32_t thread);
  void merge(Failure failure);
  GroupKey key_of(const Failure& failure, Fate fate) const;
  void take_holdings(Failure& failure);
  void take_holdings_if_affordable(Failure& failure);
  uint64_t allocations() const;
  Evidence& evidence();

  State state_;
  Searches searches_;
  std::map<GroupKey, size_t> groups_;  // Places in `merged`.
  size_t holdings_kept_ = 0;
};

}  // namespace vramtrace::analyses
