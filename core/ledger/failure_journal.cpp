#include "core/ledger/failure_journal.h"

#include <set>

#include "core/ledger/eviction.h"

namespace vramtrace::ledger {
namespace {

constexpr uint64_t kAlwaysKept = 16;  // At either end.
constexpr uint64_t kMostFailuresInARun = 4 * kAlwaysKept;
constexpr size_t kMostSuccessesInASearch = 64;
constexpr size_t kMostOpenRuns = 64;
constexpr size_t kStepBytes = 32;

size_t weight(const FailedCall& failure) { return 6 * kStepBytes + 8 * failure.snapshot.holdings.size(); }

}  // namespace

void FailureJournal::Run::list_failures(std::vector<const FailedCall*>& into) const {
  for (const auto& step : steps) {
    if (const auto* failure = std::get_if<FailedCall>(&step)) into.push_back(failure);
  }
}

void FailureJournal::failed(uint32_t thread, FailedCall failure) {
  if (open_.size() >= kMostOpenRuns && !open_.contains(thread)) {
    evict_older_half(
        open_, [](const Run& run) { return run.last().call.start; },
        [this](uint32_t /*thread*/, Run& run) { keep(std::move(run)); });
  }
  Run& run = open_[thread];
  if (run.failures >= kMostFailuresInARun) shorten(run);
  run.thread = thread;
  run.last_failure = run.steps.size();
  ++run.failures;
  run.bytes += weight(failure);
  run.steps.emplace_back(std::move(failure));
}

// In a streak with no success, the attempts in the middle can go without changing how it ends.
void FailureJournal::shorten(Run& run) {
  const auto is_failure = [](const auto& step) { return std::holds_alternative<FailedCall>(step); };
  auto end = run.steps.end();
  for (uint64_t later = 0; later < kAlwaysKept && end != run.steps.begin();
       later += is_failure(*--end) ? 1 : 0) {
  }
  auto middle = end;
  while (middle != run.steps.begin() && !is_failure(*--middle)) {
  }
  if (middle == run.steps.begin()) return;
  run.bytes -= weight(std::get<FailedCall>(*middle));
  ++dropped_[std::get<FailedCall>(*middle).call.stack];
  run.steps.erase(middle, end);
  --run.failures;
}

void FailureJournal::succeeded(uint32_t thread, const trace::Call& call, trace::Memory memory) {
  const auto open = open_.find(thread);
  if (open == open_.end() || memory != open->second.last().memory) return;
  Run& run = open->second;
  run.steps.emplace_back(Granted{call, memory});
  run.bytes += kStepBytes;
  if (call.bytes >= run.last().call.bytes || run.steps.size() - run.last_failure > kMostSuccessesInASearch ||
      run.failures >= kMostFailuresInARun - kAlwaysKept)
    close(thread);
}

void FailureJournal::freed(uint32_t thread, Tally amount) {
  const auto open = open_.find(thread);
  if (open == open_.end()) return;
  auto& steps = open->second.steps;
  if (std::holds_alternative<FailedCall>(steps.back())) steps.emplace_back(Tally());
  if (Tally* const sum = std::get_if<Tally>(&steps.back()))
    *sum = {sum->bytes + amount.bytes, sum->count + amount.count};
}

void FailureJournal::close(uint32_t thread) { keep(std::move(open_.extract(thread).mapped())); }

void FailureJournal::keep(Run run) {
  const auto began = [](const Run& other) { return other.first().call.end(); };
  closed_.insert(std::ranges::upper_bound(closed_, began(run), {}, began), std::move(run));
  uint64_t bytes = 0;
  for (const Run& kept : closed_) bytes += kept.bytes;
  if (bytes <= most_bytes_) return;

  size_t first = 0;
  size_t last = closed_.size();
  std::set<trace::StackId> seen;
  for (uint64_t failures = 0; failures < kAlwaysKept && first < last; ++first) {
    failures += closed_[first].failures;
    seen.insert(closed_[first].first().call.stack);
  }
  for (uint64_t failures = 0; failures < kAlwaysKept && first < last;) failures += closed_[--last].failures;

  // Repeats go first, so that every kind of failure still has an example.
  std::vector<bool> goes(closed_.size());
  for (const bool only_repeats : {true, false}) {
    for (size_t index = first; index < last && bytes > most_bytes_ / 2; ++index) {
      if (goes[index] || (only_repeats && seen.insert(closed_[index].first().call.stack).second)) continue;
      goes[index] = true;
      bytes -= closed_[index].bytes;
    }
  }
  std::vector<Run> runs = std::exchange(closed_, {});
  std::vector<const FailedCall*> gone;
  for (size_t index = 0; index < runs.size(); ++index)
    goes[index] ? runs[index].list_failures(gone) : closed_.push_back(std::move(runs[index]));
  for (const FailedCall* failure : gone) ++dropped_[failure->call.stack];
}

void FailureJournal::hand_over(Failures& failures) const {
  const auto replay = [&failures](const Run& run) {
    for (const auto& step : run.steps) {
      if (const auto* failure = std::get_if<FailedCall>(&step)) failures.failed(run.thread, *failure);
      if (const auto* granted = std::get_if<Granted>(&step))
        failures.succeeded(run.thread, granted->call, granted->memory);
      if (const auto* amount = std::get_if<Tally>(&step)) failures.freed(run.thread, *amount);
    }
  };
  for (const Run& run : closed_) {
    replay(run);
    failures.end(run.thread);
  }
  for (const auto& [thread, run] : open_) replay(run);
}

std::vector<const FailedCall*> FailureJournal::kept() const {
  std::vector<const FailedCall*> failures;
  for (const Run& run : closed_) run.list_failures(failures);
  for (const auto& [thread, run] : open_) run.list_failures(failures);
  return failures;
}

}  // namespace vramtrace::ledger
