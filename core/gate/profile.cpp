#include "core/gate/profile.h"

#include <fnmatch.h>

#include <limits>

namespace vramtrace::gate {
namespace {

// Brackets are literal, since the names of tests are full of them.
bool matches(std::string_view pattern, const std::string& name) {
  std::string escaped;
  for (const char letter : pattern) {
    if (letter == '[' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return fnmatch(escaped.c_str(), name.c_str(), 0) == 0;
}

bool belongs_to(const Scope& scope, const Line& line) {
  return scope.level == Level::Owner ? line.owner == scope.name
                                     : names_site(scope.name, line.site, line.label);
}

}  // namespace

bool names_site(const std::string& pattern, const std::string& id, const std::string& label) {
  if (pattern == id || matches(pattern, label)) return true;
  // A label has folders only where two files share a name, and that name alone means both.
  const size_t slash = label.find('/');
  if (slash < label.find(" in ") && names_site(pattern, id, label.substr(slash + 1))) return true;
  return std::ranges::any_of(
      std::array{pattern + " in *", pattern + ":* in *", "* in " + pattern, pattern + "+0x*"},
      [&](const std::string& form) {
        // "gpu" is not the file of "gpu::step+0x1c in app".
        return matches(form, label) && !label.starts_with(pattern + "::");
      });
}

double Part::ceiling(const Metric& metric) const {
  const double bound = figure(at_most, metric.key).value_or(0);
  return std::max(
      {compared(metric), figure(ceilings, metric.key).value_or(0), std::isinf(bound) ? 0 : bound});
}

std::optional<Part> Profile::part_of(const Scope& scope) const {
  auto found = parts.find(scope);
  // A baseline of 0.1.0 knows a device only by its ordinal.
  if (found == parts.end() && scope.level == Level::Device)
    found = parts.find({scope.level, ordinal_in(scope.name)});
  if (found == parts.end() && scope.level != Level::Site) return std::nullopt;
  Part part = found != parts.end() ? found->second : Part{};
  if (!scope.is_site_or_owner()) return part;

  // What the part does not have itself comes from the whole run's lines.
  for (const Metric& metric : kMetrics) {
    if (!metric.exists_at(scope.level) || !overall().figures.contains(metric.key)) continue;
    if (std::ranges::any_of(part.lines, [&](const Line& line) { return line.figures.contains(metric.key); }))
      continue;
    double sum = 0;
    double bound = is_trimmed || is_of_0_1 ? std::numeric_limits<double>::infinity() : 0;
    for (const Line& line : overall().lines) {
      if (!belongs_to(scope, line)) continue;
      const double value = figure(line.figures, metric.key).value_or(0);
      part.lines.push_back(
          {line.site, line.label, line.owner, {{std::string(metric.key), value}}, line.is_whole_site});
      sum += value;
      bound += figure(line.figures, metric.at_most_key).value_or(0);
    }
    if (part.figures.emplace(metric.key, sum).second && !metric.at_most_key.empty())
      part.at_most.emplace(metric.key, bound);
  }
  return part;
}

std::vector<Scope> Profile::scopes_matching(const Scope& pattern) const {
  if (pattern.level == Level::Site) {
    const bool has_lines =
        std::ranges::any_of(overall().lines, [&](const Line& line) { return belongs_to(pattern, line); });
    return has_lines || parts.contains(pattern) ? std::vector{pattern} : std::vector<Scope>();
  }
  std::vector<Scope> found;
  for (const auto& [scope, part] : parts) {
    if (scope.level == pattern.level &&
        (matches(pattern.name, scope.name) ||
         (scope.level == Level::Device && matches(pattern.name, ordinal_in(scope.name)))))
      found.push_back(scope);
  }
  return found;
}

std::vector<Scope> Profile::default_scopes(const Metric& metric) const {
  std::vector<Scope> found;
  for (const auto& [scope, part] : parts) {
    const bool is_test = &metric == kOwnPeak && tests.contains(scope.name);
    if (metric.exists_at(scope.level) &&
        (scope.level == Level::Overall || is_test || (metric.is_default() && scope.is_rank_or_device())))
      found.push_back(scope);
  }
  return found;
}

double Profile::largest_test() const {
  double largest = 0;
  for (const auto& [name, marks] : tests) largest = std::max(largest, own_peak(name));
  return largest;
}

double Profile::expected_failures(const Metric& metric) const {
  double in_the_driver = 0;
  double all = 0;
  for (const auto& [name, marks] : tests) {
    in_the_driver += std::min(marks.failures, marks.expected_failures);
    all += marks.expected_failures;
  }
  return &metric == kFailures ? in_the_driver : std::min(all - in_the_driver, overall().compared(metric));
}

}  // namespace vramtrace::gate
