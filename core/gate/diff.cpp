#include "core/gate/comparison.h"

namespace vramtrace::gate {
namespace {

// The overall figures are listed even where they are unchanged.
void add_changes(const Scope& scope, const Part& before, const Part& after, const Profile& run,
                 Verdict& verdict) {
  const bool is_overall = scope.level == Level::Overall;
  for (const Metric& metric : kMetrics) {
    if (!metric.exists_at(scope.level) || (!is_overall && !metric.is_default())) continue;
    if (!before.figures.contains(metric.key) || !after.figures.contains(metric.key)) continue;
    if (before.at_most.contains(metric.key) || after.at_most.contains(metric.key)) continue;
    if (scope.level == Level::Phase && run.tests.contains(scope.name) && &metric != kOwnPeak) continue;
    if (repeats_another(metric, before, after)) continue;
    for (const bool without_slack : {false, true}) {
      const Comparison comparison = compare(scope, metric, &before, after, run, without_slack);
      if (without_slack && comparison.key == metric.key) continue;
      if (is_overall || comparison.before != comparison.after) verdict.comparisons.push_back(comparison);
    }
  }
}

}  // namespace

Verdict diff(const Profile& before, const Profile& after) {
  Verdict verdict{.notes = other_surroundings(before, after)};
  for (const std::string& fault : before.faults) verdict.faults.push_back("the old run: " + fault);
  for (const std::string& fault : after.faults) verdict.faults.push_back("the new run: " + fault);
  if (before.ranks != after.ranks)
    verdict.notes.push_back(
        fmt::format("the ranks differ: {} before, {} now", before.ranks.size(), after.ranks.size()));

  for (const auto& [scope, part] : after.parts) {
    if (repeats_the_whole(scope, before, after)) continue;
    std::optional<Part> old = before.part_of(scope);
    const bool is_new_role =
        scope.level == Level::Role && !before.scopes_matching({Level::Role, "*"}).empty();
    if (!old && (is_new_role || (scope.is_rank_or_device() && !before.is_of_0_1))) {
      old = Part{part.figures};
      for (auto& [key, value] : old->figures) value = 0;
    }
    if (old) add_changes(scope, *old, after.part_of(scope).value_or(part), after, verdict);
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
