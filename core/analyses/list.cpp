#include "core/analyses/list.h"

#include <algorithm>
#include <set>

#include "core/analyses/analysis.h"

// Trackers hear of each event in this order.
#define VRAMTRACE_ANALYSES(X) \
  X(kTimeline)                \
  X(kPhases)                  \
  X(kPools)                   \
  X(kRoles)                   \
  X(kRolePeaks)               \
  X(kLargestTensors)          \
  X(kSteps)                   \
  X(kGateLevels)              \
  X(kCallTimes)               \
  X(kStartups)                \
  X(kFailures)                \
  X(kAllocatorRetry)          \
  X(kBlockingFree)            \
  X(kCacheFlush)              \
  X(kCapacityProbing)         \
  X(kContextFailure)          \
  X(kFftPlans)                \
  X(kFftReplanning)           \
  X(kFftWorkspace)            \
  X(kFragmentation)           \
  X(kGrowth)                  \
  X(kIdleContext)             \
  X(kKernelLocalMemory)       \
  X(kLimitOvershoot)          \
  X(kManagedRanges)           \
  X(kManagedMigration)        \
  X(kOutOfMemory)             \
  X(kPoolRegrowth)            \
  X(kPreallocation)           \
  X(kPressureSlowdown)        \
  X(kRemoteManagedAccess)     \
  X(kSizeLimit)               \
  X(kSlowCall)                \
  X(kSlowFailure)             \
  X(kSpike)                   \
  X(kStrandedCache)           \
  X(kTemporaryAllocation)

namespace vramtrace::analyses {

#define VRAMTRACE_DECLARE(name) extern const Analysis name;
VRAMTRACE_ANALYSES(VRAMTRACE_DECLARE)

namespace {

#define VRAMTRACE_ADDRESS(name) &(name),
constexpr std::array kAnalyses{VRAMTRACE_ANALYSES(VRAMTRACE_ADDRESS)};

}  // namespace

void start_tracking(TracedProcess& process) {
  for (const Analysis* analysis : kAnalyses) {
    if (analysis->track != nullptr) process.trackers.emplace_back(analysis->tag, analysis->track(process));
  }
}

Findings find_all(const TracedProcess& process) {
  Findings found;
  for (const Analysis* analysis : kAnalyses) {
    if (analysis->find != nullptr) analysis->find(process, found);
  }
  std::set<std::string> explained;
  for (const Finding& finding : found) {
    if (finding.depth == Depth::Cause) explained.insert(finding.location);
  }
  const int64_t peak = process.peak_footprint();
  const double working_seconds = process.working_seconds();
  for (Finding& finding : found) {
    finding.weight += std::min(
        std::max(share(finding.cost_bytes, peak), share(finding.cost_seconds, working_seconds)), 1.0);
    if (finding.depth != Depth::Symptom || !explained.contains(finding.location)) continue;
    finding.severity = Severity::Note;
    finding.weight = -1;
  }
  std::ranges::stable_sort(found, comes_before);
  std::set<std::tuple<std::string, std::string, uint32_t, std::optional<Fate>>> seen;
  std::erase_if(found, [&seen](const Finding& finding) {
    const std::optional<Fate> fate = finding.depth == Depth::Event ? finding.fate : std::nullopt;
    return !seen.emplace(finding.kind, finding.location, finding.device, fate).second;
  });
  return found;
}

}  // namespace vramtrace::analyses
