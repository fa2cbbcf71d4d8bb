#include "core/ledger/failures.h"

#include <algorithm>

namespace vramtrace::ledger {
namespace {

constexpr size_t kSizesKept = 24;

void add_attempts(Failure& to, const Failure& from) {
  to.attempts += from.attempts;
  to.in_failed_calls += from.in_failed_calls;
  to.until_recovered += from.until_recovered;
  to.freed_meanwhile.bytes += from.freed_meanwhile.bytes;
  to.freed_meanwhile.count += from.freed_meanwhile.count;
  if (from.slowest.duration >= to.slowest.duration) to.slowest = from.slowest;
  for (const uint64_t size : from.sizes) {
    if (to.sizes.size() < kSizesKept) to.sizes.push_back(size);
  }
}

}  // namespace

Failure& Failures::failed(uint32_t thread, const trace::Call& call) {
  if (const auto open = open_.find(thread);
      open != open_.end() && (open->second.call.device != call.device ||
                              traits_.place(open->second.call.stack) != traits_.place(call.stack))) {
    close(thread);
  }
  const auto [entry, begins] = open_.try_emplace(thread);
  Failure& failure = entry->second;
  if (begins) failure.began = call.start;
  failure.call = call;
  failure.refused = failure.refused || call.outcome == trace::Outcome::Refused;
  failure.snapshot = ledger_.books()[call.device].snapshot(call.end());
  failure.evidence = std::exchange(evidence_[thread], {});
  add_attempts(failure,
               {.attempts = 1, .sizes = {call.bytes}, .in_failed_calls = call.duration, .slowest = call});
  return failure;
}

void Failures::succeeded(uint32_t thread, const trace::Acquire& call) {
  const auto open = open_.find(thread);
  if (open == open_.end() || call.memory != open->second.memory) return;
  Failure& failure = open->second;
  const bool same_place = traits_.place(failure.call.stack) == traits_.place(call.stack);
  if (failure.call.bytes != 0 && (same_place || call.bytes == failure.call.bytes)) {
    failure.recovery = call.bytes >= failure.call.bytes ? Recovery::Retried : Recovery::Smaller;
    failure.granted_bytes = call.bytes;
    failure.until_recovered = call.end() - std::min(call.end(), failure.began);
  }
  failure.program_went_on = true;
  close(thread);
}

void Failures::freed(uint32_t thread, int64_t bytes) {
  const auto open = open_.find(thread);
  if (open == open_.end()) return;
  open->second.freed_meanwhile.bytes += bytes;
  ++open->second.freed_meanwhile.count;
}

void Failures::plan_failed(uint32_t thread, const trace::FftPlan& plan) {
  const auto open = open_.find(thread);
  const bool caused_by_driver = open != open_.end() && open->second.call.enclosing == plan.id;
  if (!caused_by_driver && !plan.lacked_memory()) return;
  (caused_by_driver ? open->second : failed(thread, plan)).plan = plan;
  close(thread);
}

void Failures::close(uint32_t thread) {
  Failure failure = std::move(open_.extract(thread).mapped());
  const auto [entry, added] = positions_.try_emplace(
      {traits_.place(failure.call.stack), failure.call.device, failure.recovery, failure.call.outcome},
      merged_.size());
  if (added) return merged_.push_back(std::move(failure));
  Failure& first = merged_[entry->second];
  add_attempts(first, failure);
  ++first.episodes;
  first.granted_bytes = std::max(first.granted_bytes, failure.granted_bytes);
  first.program_went_on = failure.program_went_on;
}

void Failures::finish() {
  while (!open_.empty()) close(open_.begin()->first);
  std::ranges::stable_sort(merged_, {}, [](const Failure& failure) { return failure.snapshot.time; });
}

}  // namespace vramtrace::ledger
