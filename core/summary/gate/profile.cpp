#include "core/summary/gate/profile.h"

#include <fnmatch.h>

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

}  // namespace

bool names_site(const std::string& pattern, const std::string& id, const std::string& label) {
  if (pattern == id || matches(pattern, label)) return true;
  return std::ranges::any_of(
      std::array{pattern + " in *", pattern + ":* in *", "* in " + pattern, pattern + "+0x*"},
      [&](const std::string& form) {
        // "gpu" is not the file of "gpu::step+0x1c in app".
        return matches(form, label) && !label.starts_with(pattern + "::");
      });
}

std::optional<Part> Profile::part_of(const Scope& scope) const {
  Part part;
  if (scope.level != Level::Site) {
    const auto found = parts.find(scope);
    if (found == parts.end()) return std::nullopt;
    if (scope.level != Level::Owner) return found->second;
    part.figures = found->second.figures;
  }
  for (const Line& line : overall().lines) {
    if (scope.level == Level::Owner ? line.owner == scope.name
                                    : names_site(scope.name, line.site, line.label))
      part.lines.push_back(line);
  }
  if (scope.level == Level::Owner) return part;
  for (const Metric& metric : kMetrics) {
    for (const std::string_view key : {metric.key, metric.steady_key}) {
      if (!metric.exists_at(Level::Site) || !overall().figures.contains(key)) continue;
      double& sum = part.figures[std::string(key)];
      for (const Line& line : part.lines) sum += figure(line.figures, key).value_or(0);
    }
  }
  return part;
}

std::vector<Scope> Profile::scopes_matching(const Scope& pattern) const {
  std::vector<Scope> found;
  if (pattern.level == Level::Site && !part_of(pattern).value_or(Part{}).lines.empty())
    found.push_back(pattern);
  for (const auto& [scope, part] : parts) {
    if (scope.level == pattern.level && matches(pattern.name, scope.name)) found.push_back(scope);
  }
  return found;
}

}  // namespace vramtrace::gate
