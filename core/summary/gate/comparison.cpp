#include "core/summary/gate/comparison.h"

#include <fmt/format.h>

namespace vramtrace::gate {

std::optional<Comparison> Comparer::compare(const Scope& scope, const Metric& metric) const {
  const std::optional<Part> before = before_.part_of(scope);
  const std::optional<Part> after = after_.part_of(scope);
  if (!before || !after) return std::nullopt;
  const bool overlap = std::max(before_.threads, after_.threads) > 1;
  const std::string_view steady = overlap ? metric.steady_key : "";
  for (const std::string_view key :
       {overlap && pooled_threads_ ? metric.pooled_key : "", steady, metric.key}) {
    const std::optional<double> old = figure(before->figures, key);
    const std::optional<double> now = figure(after->figures, key);
    if (!old || !now) continue;
    const std::string_view line_key = key == metric.key || steady.empty() ? metric.key : steady;
    Comparison comparison{
        scope, &metric, key, old, *now, std::nullopt, line_changes(before->lines, after->lines, line_key)};
    for (LineChange& line : comparison.lines) {
      if (line.has_other_paths && after_.callers.contains(line.site))
        line.caller = after_.callers.at(line.site);
    }
    return comparison;
  }
  return std::nullopt;
}

std::vector<std::string> Comparer::notes() const {
  std::vector<std::string> notes;
  if (!before_.gpu_models.empty() && !after_.gpu_models.empty() && before_.gpu_models != after_.gpu_models) {
    notes.push_back(fmt::format("the baseline is from another GPU model: {}, now {}",
                                fmt::join(before_.gpu_models, ", "), fmt::join(after_.gpu_models, ", ")));
  }
  for (const auto& [name, version] : before_.libraries) {
    const auto now = after_.libraries.find(name);
    if (now != after_.libraries.end() && now->second != version)
      notes.push_back(
          fmt::format("the baseline is from another library version: {}, now {}", version, now->second));
  }
  if (std::min(before_.threads, after_.threads) == 0 && std::max(before_.threads, after_.threads) > 1)
    notes.emplace_back("threads overlap, but one summary has only the observed peaks, which vary: update it");
  return notes;
}

std::vector<KnownFinding> findings_only_in(const Profile& run, const Profile& other) {
  std::vector<KnownFinding> found = run.findings;
  std::erase_if(found, [&](const KnownFinding& finding) {
    return std::ranges::any_of(other.findings, [&](const KnownFinding& known) {
      return known.kind == finding.kind && known.site == finding.site && known.severity == finding.severity;
    });
  });
  return found;
}

}  // namespace vramtrace::gate
