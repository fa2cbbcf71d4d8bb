#include "core/gate/baseline.h"

#include "core/gate/line_changes.h"
#include "core/gate/parts_json.h"

namespace vramtrace::gate {
namespace {

// Calls `use(scope, part, metric)` for each figure of the run that is compared by default or by the budget.
template <class Use>
void for_each_compared(const Profile& run, const Budget& budget, Use&& use) {
  std::map<Scope, std::set<const Metric*>> wanted;
  for (const Metric& metric : kMetrics) {
    for (const Scope& scope : run.default_scopes(metric)) {
      if (metric.is_default()) wanted[scope].insert(&metric);
    }
  }
  for (const Section& section : budget.sections) {
    for (const auto& [metric, tolerance] : section.tolerances) {
      for (const Scope& scope : run.scopes_matching(section.pattern)) wanted[scope].insert(metric);
      // A total's lines are those of the sites.
      if (section.pattern.level == Level::Site) wanted[{}].insert(metric);
    }
  }
  wanted[{}].insert(metric_named("allocations"));
  for (const auto& [scope, metrics] : wanted) {
    const Part part = run.part_of(scope).value_or(Part{});
    for (const Metric* metric : metrics) {
      if (part.figures.contains(metric->key)) use(scope, part, *metric);
    }
  }
}

// Takes one figure from `part`, with its lines, in place of what `kept` has.
void take_figure(Part& kept, const Part& part, const Metric& metric, bool with_lines) {
  const std::string key(part.key_for(metric));
  for (Line& line : kept.lines) line.figures.erase(std::string(kept.key_for(metric)));
  if (&metric == kTensorPeak) kept.figures.erase(std::string(kWithoutSlack));
  kept.figures[std::string(metric.key)] = part.figures.find(metric.key)->second;
  kept.figures[key] = part.compared(metric);
  for (const Line& line : part.lines) {
    if (const double value = figure(line.figures, key).value_or(0); value != 0 && with_lines)
      kept.lines.push_back({line.site, line.label, line.owner, {{key, value}}});
  }
}

void merge_all_but_figures(Profile& merged, const Profile& run) {
  merged.processes = std::max(merged.processes, run.processes);
  merged.ranks.insert(run.ranks.begin(), run.ranks.end());
  merged.gpu_models.insert(run.gpu_models.begin(), run.gpu_models.end());
  merged.libraries.insert(run.libraries.begin(), run.libraries.end());
  merged.findings.insert(merged.findings.end(), run.findings.begin(), run.findings.end());
  merged.workers.count = std::max(merged.workers.count, run.workers.count);
  for (const auto& [key, margin] : run.workers.margins) raise(merged.workers.margins, key, margin);
  for (const auto& [name, marks] : run.tests) {
    TestMarks& kept = merged.tests.try_emplace(name, marks).first->second;
    if (marks.failures > kept.failures) kept = marks;
  }
}

OrderedJson processes_json(const Profile& profile) {
  OrderedJson entries = OrderedJson::array();
  for (const std::string& rank : profile.ranks) entries.push_back({{"rank", rank}, {"exited", true}});
  while (entries.size() < profile.processes) entries.push_back({{"exited", true}});
  return entries;
}

OrderedJson findings_json(const Profile& profile) {
  std::set<std::array<std::string, 3>> errors;
  for (const KnownFinding& finding : profile.findings) {
    if (finding.severity == "error") errors.insert({finding.kind, finding.site, finding.location});
  }
  OrderedJson entries = OrderedJson::array();
  for (const auto& [kind, site, location] : errors)
    entries.push_back({{"kind", kind}, {"severity", "error"}, {"site", site}, {"location", location}});
  return entries;
}

// A list's entries stay on one line each, so that a change to a baseline is easy to review.
void write_lines(std::ostream& out, const OrderedJson& json, const std::string& indent) {
  out << (json.is_array() ? '[' : '{');
  const char* separator = "\n";
  for (const auto& item : json.items()) {
    out << std::exchange(separator, ",\n") << indent << ' ';
    if (json.is_object()) out << OrderedJson(item.key()).dump() << ": ";
    if (json.is_object() && item.value().is_structured() && !item.value().empty()) {
      write_lines(out, item.value(), indent + ' ');
    } else {
      out << item.value().dump();
    }
  }
  out << '\n' << indent << (json.is_array() ? ']' : '}');
}

}  // namespace

Profile make_baseline(std::span<const Profile> runs, const Budget& budget) {
  Profile baseline{.is_trimmed = true};
  std::map<std::pair<Scope, const Metric*>, double> lowest;
  for (const Profile& run : runs) {
    merge_all_but_figures(baseline, run);
    for_each_compared(run, budget, [&](const Scope& scope, const Part& part, const Metric& metric) {
      Part& kept = baseline.parts[scope];
      const auto [low, is_first] = lowest.try_emplace({scope, &metric}, part.compared(metric));
      low->second = std::min(low->second, part.compared(metric));
      // A rank or a device that fails names its largest lines, and needs none of the baseline's.
      if (is_first || part.compared(metric) > kept.compared(metric))
        take_figure(kept, part, metric, !scope.is_rank_or_device());
      raise(kept.ceilings, metric.key, part.ceiling(metric));
    });
  }
  for (const auto& [subject, low] : lowest) {
    const auto& [scope, metric] = subject;
    Part& part = baseline.parts[scope];
    const double high = part.compared(*metric);
    if (!counts_failures(*metric)) raise(part.ceilings, metric->key, capped(high, high + (high - low)));
    if (part.ceiling(*metric) == high) part.ceilings.erase(std::string(metric->key));
  }
  for (auto& [scope, part] : baseline.parts) join_lines(part.lines);
  return baseline;
}

void write_baseline(std::ostream& out, const Profile& baseline) {
  std::map<Scope, Part> parts = baseline.parts;
  for (const auto& [name, marks] : baseline.tests) {
    Figures& figures = parts[{Level::Phase, name}].figures;
    if (marks.failures != 0 || marks.expected_failures != 0)
      figures.insert({{"failures", marks.failures}, {"expected_failures", marks.expected_failures}});
    // Whether a test that takes nothing is in the trace at all depends on the order of tests.
    if (marks.failures == 0 && marks.expected_failures == 0 && baseline.own_peak(name) == 0)
      figures.erase(std::string(kOwnPeak->key));
  }
  std::erase_if(parts, [](const auto& part) { return part.second.figures.empty(); });
  const OrderedJson json{{"schema", kSchema},
                         {"baseline", true},
                         {"complete", true},
                         {"totals", figures_json(std::exchange(parts[{}].figures, {}))},
                         {"gpu_models", baseline.gpu_models},
                         {"libraries", baseline.libraries},
                         {"processes", processes_json(baseline)},
                         {"findings", findings_json(baseline)},
                         {"sites", OrderedJson::array()},
                         {"gate", gate_json(parts, baseline.workers)}};
  write_lines(out, json, "");
  out << '\n';
}

}  // namespace vramtrace::gate
