// All that the gate needs to have followed event by event: a gauge for each kind of memory, for each test and
// for each group of stacks that a budget names. Tensors count without their slack.
//
// Until a second thread, a tensor with slack or a test comes up, the ledger's own peaks say all this. So it
// starts to listen only then, and takes up its levels from the accounts.
#pragma once

#include <optional>
#include <set>

#include "core/analyses/analysis.h"
#include "core/analyses/gate_levels/gauge.h"

namespace vramtrace::analyses {

struct DeviceGauges {
  Gauge requested;
  Gauge tensors;

  void change(uint32_t thread, Gauge::Key key, Kind kind, int64_t bytes) {
    if (is_requested(kind)) requested.change(thread, key, bytes);
    if (is_tensor(kind)) tensors.change(thread, key, bytes);
  }

  // How much more the cache around the tensors could have taken. In another order, no block of theirs need
  // find room in the segments that there were.
  int64_t cache_margin(const Account& account) const {
    return account.levels_at(Mark::Requested).segments() != 0 ? tensors.shared_bound() : 0;
  }

  VRAMTRACE_MEMBERS(requested, tensors)
};

// The memory in use that a test took itself, on the device where that was most.
struct TestRun {
  trace::Phase phase;
  int64_t peak = 0;
  int64_t ceiling = 0;
  std::map<Gauge::Key, int64_t> holders;
  uint64_t failures = 0;
  std::set<trace::StackId> failed_at;

  VRAMTRACE_MEMBERS(phase, peak, ceiling, holders, failures, failed_at)
};

// The most that was on one device as a test began or ended.
struct BetweenTests {
  int64_t in_use = 0;
  int64_t uncached = 0;

  VRAMTRACE_MEMBERS(in_use, uncached)
};

class GateLevels final : public Tracker {
 public:
  enum class Role : uint8_t { Unknown, Main, Worker };
  friend constexpr Role last_value(Role /*any*/) { return Role::Worker; }

  struct State {
    bool is_listening = false;
    std::vector<DeviceGauges> devices;  // By DeviceId.
    Gauge managed;
    Gauge pinned;
    NumberMap<uint32_t, Role> roles;  // Of threads. A free has no stack, so only an allocation tells.
    std::vector<TestRun> tests;
    std::optional<std::map<trace::DeviceId, Gauge>> open_test;
    NumberMap<trace::StackId, bool> set_up_once;
    BetweenTests between_tests;
    int64_t unexplained = 0;  // The most on a device, by the readings that were of this process alone.

    VRAMTRACE_MEMBERS(is_listening, devices, managed, pinned, roles, tests, open_test, set_up_once,
                      between_tests, unexplained)
  };

  explicit GateLevels(TracedProcess& process);

  void on(const ThreadSwitch& event);
  void on(const Taking& event);
  void on(const GivingBack& event);
  void on(const Moving& event);
  void on(const Acquired& event);
  void on(const trace::Operation& call);
  void on(const trace::Reading& reading);
  void on(const trace::Phase& phase);
  void transfer(trace::Archive& archive) override;
  void finish() override;

  // Both are complete after `finish`. Groups are not in a checkpoint, so they cover only what followed it.
  const State& state() const { return state_; }
  const std::map<std::pair<uint32_t, trace::DeviceId>, DeviceGauges>& groups() const { return groups_; }

  // True if a fold by version 0.1.0, which had no names, charged a test for what is set up once.
  bool misjudged_a_test() const;

 private:
  void listen();
  bool has_gauges() const { return state_.is_listening && process_.options.with_gauges; }
  void change(Gauge::Key key, const Holder& holder, int64_t bytes, bool counts_for_test = true);
  void change_tests_and_groups(Gauge::Key key, const Holder& holder, int64_t bytes, bool counts_for_test);
  void failed(trace::StackId stack, bool is_driver_call);
  uint32_t counted_thread() const { return role_ == Role::Main ? Gauge::kMainThread : thread_; }
  void learn_role(trace::StackId stack);
  void end_test();

  uint32_t thread_ = 0;
  Role role_ = Role::Main;
  State state_;
  NumberMap<Gauge::Key, std::vector<uint32_t>> groups_of_;
  std::map<std::pair<uint32_t, trace::DeviceId>, DeviceGauges> groups_;
};

}  // namespace vramtrace::analyses
