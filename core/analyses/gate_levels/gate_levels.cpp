#include "core/analyses/gate_levels/gate_levels.h"

namespace vramtrace::analyses {
namespace {

// The trace does not say when a thread ends, so past this many their roles are learnt again.
constexpr size_t kMostRoles = 4096;

int64_t gauged(Allocation allocation, const Holder& holder) {
  return is_block(holder.kind) && is_tensor(holder.kind) ? allocation.asked_for() : allocation.bytes;
}

}  // namespace

GateLevels::GateLevels(TracedProcess& process) : Tracker(process) {
  if (process.options.groups) listen();
}

void GateLevels::listen() {
  state_.devices.resize(process_.ledger.accounts().size());
  if (std::exchange(state_.is_listening, true)) return;
  for (trace::DeviceId device = 0; device < process_.ledger.accounts().size(); ++device) {
    Account& account = process_.ledger.accounts()[device];
    account.settle();
    DeviceGauges& gauges = state_.devices[device];
    for (HolderId id = 0; const Holder& holder : account.holders()) {
      const Gauge::Key key = Gauge::key_of(device, id++);
      if (is_requested(holder.kind))
        gauges.requested.resume(key, holder.live, account.tally_at(Mark::Requested, holder).bytes);
      if (is_tensor(holder.kind))
        gauges.tensors.resume(key, holder.live, account.tally_at(Mark::Tensors, holder).bytes);
      if (holder.kind == Kind::Managed) state_.managed.resume(key, holder.live, 0);
      if (holder.kind == Kind::Pinned) state_.pinned.resume(key, holder.live, 0);
    }
    gauges.requested.resume_peak(account.levels_at(Mark::Requested).requested());
    gauges.tensors.resume_peak(account.levels_at(Mark::Tensors).tensors());
  }
  state_.managed.resume_peak(process_.ledger.counts().peak_managed);
  state_.pinned.resume_peak(process_.ledger.counts().peak_pinned);
}

void GateLevels::on(const ThreadSwitch& event) {
  const uint32_t thread = thread_ = event.thread;
  role_ = Role::Main;
  if (thread == process_.definitions.process.pid || !process_.options.with_gauges) return;
  if (!state_.is_listening) listen();
  const auto known = state_.roles.find(thread);
  role_ = known != state_.roles.end() ? known->second : Role::Unknown;
}

void GateLevels::learn_role(trace::StackId stack) {
  role_ = platforms::main_thread_waits_for(process_.site(stack)) ? Role::Main : Role::Worker;
  if (role_ == Role::Worker && state_.roles.size() >= kMostRoles) state_.roles.clear();
  make_room(state_.roles);
  state_.roles[thread_] = role_;
  // Its earlier frees were taken for a worker's, which can be undone only if there has been no real one.
  if (role_ != Role::Main ||
      std::ranges::any_of(state_.roles, [](const auto& thread) { return thread.second != Role::Main; }))
    return;
  const auto forget = [](DeviceGauges& gauges) {
    gauges.requested.forget_threads();
    gauges.tensors.forget_threads();
  };
  std::ranges::for_each(state_.devices, forget);
  for (auto& [whose, gauges] : groups_) forget(gauges);
  state_.managed.forget_threads();
  state_.pinned.forget_threads();
  if (!state_.open_test) return;
  for (auto& [device, gauge] : *state_.open_test) gauge.forget_threads();
}

inline void GateLevels::change(Gauge::Key key, const Holder& holder, int64_t bytes, bool counts_for_test) {
  if (is_host_visible(holder.kind)) [[unlikely]]
    return (holder.kind == Kind::Managed ? state_.managed : state_.pinned)
        .change(counted_thread(), key, bytes);
  state_.devices[key >> 32].change(counted_thread(), key, holder.kind, bytes);
  if (state_.open_test || process_.options.groups)
    change_tests_and_groups(key, holder, bytes, counts_for_test);
}

void GateLevels::change_tests_and_groups(Gauge::Key key, const Holder& holder, int64_t bytes,
                                         bool counts_for_test) {
  const auto device = static_cast<trace::DeviceId>(key >> 32);
  if (state_.open_test && counts_for_test && is_demand(holder.kind)) {
    const auto [known, is_new] = state_.set_up_once.try_emplace(holder.stack);
    if (is_new) known.value() = platforms::is_set_up_once(process_.site(holder.stack));
    if (!known->second) (*state_.open_test)[device].change(counted_thread(), key, bytes);
  }
  if (!process_.options.groups) return;
  const auto [groups, is_new] = groups_of_.try_emplace(key);
  if (is_new) groups.value() = process_.options.groups(process_.site(holder.stack));
  for (const uint32_t group : groups->second)
    groups_[{group, device}].change(counted_thread(), key, holder.kind, bytes);
}

void GateLevels::on(const Taking& event) {
  const auto& [call, allocation, holder] = event;
  if (call.slack != 0 && !state_.is_listening) [[unlikely]]
    listen();
  if (!has_gauges()) return;
  if (role_ == Role::Unknown) [[unlikely]]
    learn_role(call.stack);
  change(Gauge::key_of(allocation.device, allocation.holder), holder, gauged(allocation, holder));
}

void GateLevels::on(const GivingBack& event) {
  if (!has_gauges()) return;
  const auto& [allocation, holder, address] = event;
  if (role_ == Role::Unknown && state_.roles.size() < kMostRoles) [[unlikely]]
    state_.roles[thread_] = role_;
  change(Gauge::key_of(allocation.device, allocation.holder), holder, -gauged(allocation, holder));
}

void GateLevels::on(const Moving& event) {
  if (!has_gauges()) return;
  const Allocation allocation = event.allocation;
  const Gauge::Key from = Gauge::key_of(allocation.device, allocation.holder);
  const int64_t bytes = gauged(allocation, event.from);
  // A fixture's tensor that gets its role during a test does not become the test's.
  const bool is_tests = state_.open_test && (*state_.open_test)[allocation.device].held_by(from) >= bytes;
  change(from, event.from, -bytes, is_tests);
  change(Gauge::key_of(allocation.device, event.to_id), event.to, gauged(allocation, event.to), is_tests);
}

void GateLevels::on(const Acquired& event) {
  if (event.call.lacked_memory()) [[unlikely]]
    failed(event.call.stack, event.call.space != trace::Space::Block);
}

void GateLevels::on(const trace::Operation& call) {
  if (call.lacked_memory()) failed(call.stack, true);
}

void GateLevels::on(const trace::Reading& reading) {
  const Levels& levels = process_.accounts()[reading.device].levels();
  if (!levels.estimate) state_.unexplained = std::max(state_.unexplained, levels.unexplained);
}

void GateLevels::on(const trace::Phase& phase) {
  if (!phase.is_test && !(state_.open_test && phase.range == state_.tests.back().phase.range)) return;
  end_test();
  for (const Account& account : process_.ledger.accounts()) {
    BetweenTests& most = state_.between_tests;
    most = {std::max(most.in_use, account.levels().demand()),
            std::max(most.uncached, account.levels().uncached())};
  }
  if (!phase.is_test) return;
  listen();
  state_.tests.push_back({phase});
  state_.open_test.emplace();
}

void GateLevels::failed(trace::StackId stack, bool is_driver_call) {
  if (!state_.open_test) return;
  if (is_driver_call) ++state_.tests.back().failures;
  state_.tests.back().failed_at.insert(stack);
}

void GateLevels::end_test() {
  if (!state_.open_test) return;
  TestRun& test = state_.tests.back();
  for (const auto& [device, gauge] : *state_.open_test) {
    test.ceiling = std::max(test.ceiling, gauge.ceiling());
    if (gauge.peak() <= test.peak) continue;
    test.peak = gauge.peak();
    test.holders = gauge.holders_at_peak();
  }
  state_.open_test.reset();
}

void GateLevels::finish() {
  listen();
  end_test();
}

void GateLevels::transfer(trace::Archive& archive) {
  archive.transfer(state_);
  if (!archive.is_reading()) return;
  const State& state = state_;
  const size_t stacks = archive.limits().stacks;
  const std::vector<Account>& accounts = process_.accounts();
  const auto is_holder = [&accounts](Gauge::Key key) {
    return key >> 32 < accounts.size() && static_cast<HolderId>(key) < accounts[key >> 32].holders().size();
  };
  bool is_sound = state.devices.size() <= accounts.size() && (!state.open_test || !state.tests.empty());
  const auto check = [&](const Gauge& gauge) { is_sound &= std::ranges::all_of(gauge.keys(), is_holder); };
  for (const DeviceGauges& gauges : state.devices) {
    check(gauges.requested);
    check(gauges.tensors);
  }
  if (state.open_test) {
    for (const auto& [device, gauge] : *state.open_test) check(gauge);
  }
  for (const TestRun& test : state.tests) {
    for (const auto& [key, bytes] : test.holders) is_sound &= is_holder(key);
    is_sound &= test.failed_at.empty() || *test.failed_at.rbegin() < stacks;
  }
  for (const auto& [stack, answer] : state.set_up_once) is_sound &= stack < stacks;
  archive.require(is_sound);
  if (state_.is_listening || state_.open_test || process_.options.groups) listen();
  if (process_.ledger.thread() != 0) on(ThreadSwitch{process_.ledger.thread()});
}

bool GateLevels::misjudged_a_test() const {
  return std::ranges::any_of(state_.set_up_once, [this](const auto& answer) {
    return answer.second != platforms::is_set_up_once(process_.site(answer.first));
  });
}

extern const Analysis kGateLevels{"gate-levels 1", track<GateLevels>};

}  // namespace vramtrace::analyses
