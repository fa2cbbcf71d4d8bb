#include "core/findings/findings.h"

#include <algorithm>
#include <set>

namespace vramtrace::findings {

namespace {

constexpr std::array kFinders{
    find_allocator_retries,
    find_blocking_frees,
    find_capacity_probing,
    find_context_failures,
    find_fft_replanning,
    find_fft_workspaces,
    find_fragmentation,
    find_growth,
    find_idle_contexts,
    find_kernel_local_memory,
    find_limit_overshoots,
    find_managed_migration,
    find_out_of_memory,
    find_pool_regrowth,
    find_preallocation,
    find_pressure_slowdowns,
    find_remote_managed_access,
    find_size_limits,
    find_slow_calls,
    find_slow_failures,
    find_spikes,
    find_temporary_allocations,
};

// These two say only that something stands out. Where another finding at the line says why, they step back.
bool is_symptom(const Finding& finding) { return finding.kind == "spike" || finding.kind == "slow-call"; }

void add_dropped_failures(const Subject& subject, const ledger::Folded& folded, Findings& found) {
  std::map<uint32_t, uint64_t> by_place;
  for (const auto& [stack, count] : folded.failures_dropped) by_place[subject.place(stack)] += count;
  for (Finding& finding : found) {
    if (const auto dropped = by_place.find(subject.place(finding.stack)); dropped != by_place.end()) {
      finding.evidence.push_back(fmt::format("These figures leave out {} here that folding dropped.",
                                             count_of(dropped->second, "more failed call")));
    }
  }
}

}  // namespace

Findings find_all(const Subject& subject) {
  Findings found;
  for (const auto find : kFinders) find(subject, found);
  if (subject.replay.folded) add_dropped_failures(subject, *subject.replay.folded, found);
  std::set<std::string> explained;
  for (const Finding& finding : found) {
    if (!is_symptom(finding) && finding.kind != "out-of-memory" && finding.kind != "allocator-retry")
      explained.insert(finding.location);
  }
  for (Finding& finding : found) {
    finding.weight += std::min(std::max(share(finding.cost_bytes, subject.peak_footprint()),
                                        share(finding.cost_seconds, subject.working_seconds())),
                               1.0);
    if (!is_symptom(finding) || !explained.contains(finding.location)) continue;
    finding.severity = Severity::Note;
    finding.weight = -1;
  }
  std::ranges::stable_sort(found, comes_before);
  std::set<std::pair<std::string, std::string>> seen;
  std::erase_if(found, [&seen](const Finding& finding) {
    return !seen.emplace(finding.kind, finding.location).second;
  });
  return found;
}

}  // namespace vramtrace::findings
