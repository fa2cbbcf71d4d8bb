#include "core/ledger/failures.h"

#include <algorithm>

namespace vramtrace::ledger {
namespace {

constexpr size_t kStepsKept = 12;

void add_attempts(Failure& to, const Failure& from) {
  to.attempts += from.attempts;
  to.in_failed_calls += from.in_failed_calls;
  to.until_recovered += from.until_recovered;
  to.freed_meanwhile.bytes += from.freed_meanwhile.bytes;
  to.freed_meanwhile.count += from.freed_meanwhile.count;
  if (is_clearly_slower(from.slowest, to.slowest)) to.slowest = from.slowest;
}

void add_step(Search& search, const trace::Call& call) {
  ++search.calls_in_loop;
  if (search.steps.size() < kStepsKept) search.steps.push_back({call.bytes, !call.failed()});
}

}  // namespace

void Failures::failed(uint32_t thread, const FailedCall& failed_call) {
  if (!failed_call.plan) return add_attempt(thread, failed_call);
  const auto open = open_.find(thread);
  if (open != open_.end() && open->second.call.enclosing == failed_call.plan->id) {
    open->second.plan = failed_call.plan;
  } else if (failed_call.call.lacked_memory()) {
    add_attempt(thread, failed_call);
  } else {
    return;
  }
  close(thread);
}

void Failures::add_attempt(uint32_t thread, const FailedCall& failed_call) {
  const trace::Call& call = failed_call.call;
  if (const auto open = open_.find(thread);
      open != open_.end() &&
      (open->second.call.device != call.device || !same_place(open->second.call.stack, call.stack))) {
    close(thread);
  }
  const auto [entry, begins] = open_.try_emplace(thread);
  Failure& failure = entry->second;
  if (begins) failure.began = call.start;
  static_cast<FailedCall&>(failure) = failed_call;
  failure.refused = failure.refused || call.outcome == trace::Outcome::Refused;
  const Attempt attempt{call, failure.snapshot.levels, failure.evidence.free};
  add_attempts(failure, {.attempts = 1, .in_failed_calls = call.duration, .slowest = attempt});
  if (call.bytes != 0) search_failed(thread, attempt, failure.memory);
}

void Failures::succeeded(uint32_t thread, const trace::Call& call, trace::Memory memory) {
  search_succeeded(thread, call, memory);
  const auto open = open_.find(thread);
  if (open == open_.end() || memory != open->second.memory) return;
  Failure& failure = open->second;
  if (failure.call.bytes != 0 &&
      (same_place(failure.call.stack, call.stack) || call.bytes == failure.call.bytes)) {
    failure.recovery = call.bytes >= failure.call.bytes ? Recovery::Retried : Recovery::Smaller;
    failure.granted_bytes = call.bytes;
    failure.until_recovered = call.end() - std::min(call.end(), failure.began);
  }
  failure.program_went_on = true;
  close(thread);
}

void Failures::freed(uint32_t thread, Tally amount) {
  const auto open = open_.find(thread);
  if (open == open_.end()) return;
  open->second.freed_meanwhile.bytes += amount.bytes;
  open->second.freed_meanwhile.count += amount.count;
}

void Failures::end(uint32_t thread) {
  if (searching_.contains(thread)) end_search(thread);
  if (open_.contains(thread)) close(thread);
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

void Failures::search_failed(uint32_t thread, const Attempt& attempt, trace::Memory memory) {
  const trace::Call& call = attempt.call;
  if (const auto open = searching_.find(thread); open != searching_.end()) {
    Search& search = open->second;
    const bool enters_loop = search.calls_in_loop == 1 && search.failures == 1;
    const bool stays = same_place(search.loop, call.stack);
    if (call.device != search.first.call.device || memory != search.memory ||
        call.bytes > search.smallest_failed || !(stays || enters_loop)) {
      end_search(thread);
    } else {
      if (!stays) search.calls_in_loop = 0;
      if (call.bytes < search.smallest_failed) ++search.failed_sizes;
    }
  }
  Search& search = searching_.try_emplace(thread, Search{.first = attempt, .memory = memory}).first->second;
  search.loop = call.stack;
  search.smallest_failed = call.bytes;
  search.slowest = std::max(search.slowest, call.duration);
  search.in_failed_calls += call.duration;
  ++search.failures;
  add_step(search, call);
}

void Failures::search_succeeded(uint32_t thread, const trace::Call& call, trace::Memory memory) {
  const auto open = searching_.find(thread);
  if (open == searching_.end() || memory != open->second.memory) return;
  Search& search = open->second;
  if (call.device != search.first.call.device || call.bytes >= search.smallest_failed ||
      !same_place(search.loop, call.stack))
    return end_search(thread);
  add_step(search, call);
  search.largest_granted = std::max(search.largest_granted, call.bytes);
  // One line of a framework's program makes many unrelated requests.
  if (traits_.is_framework_cache(call.stack)) end_search(thread);
}

void Failures::end_search(uint32_t thread) {
  Search search = std::move(searching_.extract(thread).mapped());
  const bool several_sizes = search.failed_sizes > 1;
  if (search.calls_in_loop < 2 || (!several_sizes && search.largest_granted == 0)) return;
  const auto [entry, added] = search_positions_.try_emplace(
      {traits_.place(search.loop), search.first.call.device, several_sizes}, searches_.size());
  if (added) return searches_.push_back(std::move(search));
  Search& first = searches_[entry->second];
  ++first.times;
  first.failures += search.failures;
  first.in_failed_calls += search.in_failed_calls;
}

void Failures::finish() {
  while (!searching_.empty()) end_search(searching_.begin()->first);
  while (!open_.empty()) close(open_.begin()->first);
  std::ranges::stable_sort(merged_, {}, [](const Failure& failure) { return failure.snapshot.time; });
}

}  // namespace vramtrace::ledger
