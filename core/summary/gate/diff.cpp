#include "core/summary/gate/comparison.h"

namespace vramtrace::gate {

Verdict diff(const Profile& before, const Profile& after) {
  const Comparer comparer(before, after, false);
  Verdict verdict{.notes = comparer.notes()};
  for (const std::string& fault : before.faults) verdict.faults.push_back("the old run: " + fault);
  for (const std::string& fault : after.faults) verdict.faults.push_back("the new run: " + fault);
  if (before.ranks != after.ranks)
    verdict.notes.push_back(
        fmt::format("the ranks differ: {} before, {} now", before.ranks.size(), after.ranks.size()));

  for (const auto& [scope, part] : after.parts) {
    const bool is_overall = scope.level == Level::Overall;
    // A level's only part would repeat the overall figures.
    if (!is_overall && scope.level != Level::Phase && after.scopes_matching({scope.level, "*"}).size() == 1)
      continue;
    for (const Metric& metric : kMetrics) {
      if (!metric.exists_at(scope.level) || (!is_overall && !metric.by_default)) continue;
      if (scope.level == Level::Phase && after.tests.contains(scope.name) && &metric != kOwnPeak) continue;
      const std::optional<Comparison> comparison = comparer.compare(scope, metric);
      if (comparison && (is_overall || comparison->before != comparison->after))
        verdict.comparisons.push_back(*comparison);
    }
  }
  for (const KnownFinding& finding : findings_only_in(after, before)) {
    if (finding.severity == "error" || !before.is_trimmed) verdict.findings.push_back({finding, true});
  }
  for (const KnownFinding& finding : findings_only_in(before, after)) {
    if (finding.severity == "error" || !after.is_trimmed) verdict.findings.push_back({finding, false});
  }
  return verdict;
}

}  // namespace vramtrace::gate
