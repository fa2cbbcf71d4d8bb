#include "core/ledger/replay.h"

namespace vramtrace::ledger {

using trace::Action;

Replay::Replay(const trace::Definitions& definitions, StackTraits stack_traits, const ReplayOptions& options)
    : traits(std::move(stack_traits)),
      ledger(definitions, traits),
      timeline(ledger.books(), options.first, options.last),
      phases(ledger.books()),
      failures(ledger, traits),
      calls(definitions.strings.size(), options.slow_call),
      patterns(ledger, traits, options.slow_call),
      snapshot_at_(options.snapshot_at.value_or(UINT64_MAX)) {}

void Replay::take_snapshots() {
  for (const Book& book : ledger.books()) snapshots.push_back(book.snapshot(snapshot_at_));
  snapshot_at_ = UINT64_MAX;
}

void Replay::every_demand_changed() {
  for (size_t device = 0; device < ledger.books().size(); ++device) timeline.demand_changed(device, now_);
}

void Replay::on(const trace::Acquire& call) {
  const bool is_tensor = call.layer == trace::Layer::Tensor;
  const std::optional<Allocation> allocation = ledger.on(call);
  if (allocation) timeline.demand_changed(call.device, now_);
  patterns.on(call, allocation, now_);
  if (!is_tensor && calls.count(call)) [[unlikely]] {
    calls.keep({call, SlowCall::Kind::Allocation, bounded(call.bytes), call.memory == trace::Memory::Pinned});
  }
  if (call.enclosing != 0) [[unlikely]]
    fft_plans.nested(call, allocation ? allocation->bytes : 0);
  if (call.failed()) [[unlikely]] {
    if (!is_tensor) ++failed_requests;
    ledger.thread_peaks.failed(call.stack, !is_tensor);
    if (call.outcome == trace::Outcome::Refused) ++refused_requests;
    if (!call.lacked_memory()) return;
    Failure& failure = failures.failed(thread_, call, call.memory);
    failure.is_tensor = is_tensor;
  } else if (failures.any_open()) [[unlikely]] {
    failures.succeeded(thread_, call, call.memory);
  }
}

void Replay::on(const trace::Release& call) {
  const std::optional<Allocation> allocation = ledger.on(call);
  if (allocation) timeline.demand_changed(allocation->device, now_);
  if (allocation) patterns.on(call, *allocation);
  if (call.space == trace::Space::Tensor) return;
  const int64_t bytes = allocation ? allocation->bytes : 0;
  if (calls.count(call)) [[unlikely]] {
    const bool pinned = allocation && ledger.holder_of(*allocation).use == Use::Pinned;
    calls.keep({call, SlowCall::Kind::Free, bytes, pinned, call.after_launch});
  }
  if (call.enclosing != 0) [[unlikely]]
    fft_plans.nested(call, -bytes);
  if (allocation && failures.any_open()) [[unlikely]]
    failures.freed(thread_, bytes);
}

void Replay::on(const trace::Map& call) {
  ledger.on(call);
  if (calls.count(call)) calls.keep({call, SlowCall::Kind::Other, bounded(call.bytes)});
}

void Replay::on(const trace::Unmap& call) {
  ledger.on(call);
  every_demand_changed();
  if (calls.count(call)) calls.keep({call, SlowCall::Kind::Free, bounded(call.bytes)});
}

void Replay::on(const trace::Operation& call) {
  if (ledger.on(call)) failures.succeeded(thread_, call, trace::Memory::Device);
  if (call.action == Action::MakeResident) timeline.demand_changed(call.device, now_);
  if (call.action == Action::DestroyContext) every_demand_changed();
  patterns.on(call, failures.evidence_so_far(thread_));
  if (call.action == Action::DestroyFft) fft_plans.destroyed(call);
  const bool is_memory_call =
      call.action == Action::Advise || call.action == Action::Prefetch || call.action == Action::MakeResident;
  if (calls.count(call) && is_memory_call)
    calls.keep({call, SlowCall::Kind::Other, bounded(call.bytes), true});
  if (!call.lacked_memory()) return;
  ++failed_requests;
  ledger.thread_peaks.failed(call.stack, true);
  Failure& failure = failures.failed(thread_, call);
  failure.action = call.action;
  if (call.action != Action::Launch) return;
  failure.kernel = call.label;
  failure.local_per_thread = call.value;
}

void Replay::on(const trace::FftPlan& plan) {
  calls.count(plan);
  fft_plans.on(plan);
  if (plan.failed()) failures.plan_failed(thread_, plan);
}

void Replay::on(const trace::Reading& reading) {
  ledger.on(reading);
  patterns.pressure.on(reading);
  // A failure's evidence begins with the host, so only a reading that follows that belongs to it.
  Evidence* const evidence = failures.evidence_so_far(thread_);
  if (evidence != nullptr && reading.has_free) evidence->free = reading.free;
}

void Replay::on(const trace::Reserve& reserve) {
  patterns.pool_cycles.on(reserve, ledger.books()[reserve.device].levels().pool_reserve);
  ledger.on(reserve);
}

void Replay::on(const trace::ManagedUse& use) { patterns.managed.on(use); }

void Replay::on(const trace::HostReading& reading) {
  Evidence& evidence = failures.evidence(thread_);
  evidence = {.host = reading, .earlier_host = evidence.host};
  last_host = reading;
  patterns.pressure.on(reading);
}

void Replay::on(const trace::Neighbour& neighbour) {
  failures.evidence(thread_).neighbours.push_back(neighbour);
}

void Replay::on(const trace::Phase& phase) {
  phases.on(phase, now_);
  ledger.thread_peaks.on(phase);
}

void Replay::finish() {
  timeline.finish(now_);
  phases.finish(now_);
  failures.finish();
  ledger.finish();
  if (snapshot_at_ != UINT64_MAX) take_snapshots();
}

}  // namespace vramtrace::ledger
