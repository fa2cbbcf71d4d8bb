// What the gate knows of one run. It always comes from a JSON summary, so the two never disagree.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/gate/metrics.h"

namespace vramtrace::gate {

constexpr int kSchema = 1;

// By key. A figure that is absent is unknown, except on a line, where it is 0.
using Figures = std::map<std::string, double, std::less<>>;

inline std::optional<double> figure(const Figures& figures, std::string_view key) {
  const auto found = figures.find(key);
  return found != figures.end() ? std::optional(found->second) : std::nullopt;
}

inline void raise(Figures& figures, std::string_view key, double value) {
  double& known = figures[std::string(key)];
  known = std::max(known, value);
}

struct Line {
  std::string site;
  std::string label;
  std::string owner;
  Figures figures;
  bool is_whole_site = false;  // The summary did not list the site's lines.
};

struct Part {
  Figures figures;   // What the run really reached.
  Figures ceilings;  // What it could have reached if scheduled otherwise. Only a baseline's count.
  // Set where a site's or an owner's own peak is unknown. Its figure is then what it held at the overall
  // peak, and this is an upper bound, or infinite.
  Figures at_most;
  std::vector<Line> lines;

  // The key of the figure that is compared with a baseline.
  std::string_view key_for(const Metric& metric) const {
    return &metric == kTensorPeak && figures.contains(kWithoutSlack) ? kWithoutSlack : metric.key;
  }
  double compared(const Metric& metric) const { return figure(figures, key_for(metric)).value_or(0); }
  double ceiling(const Metric& metric) const;
};

// Of a test suite.
struct Workers {
  double count = 0;  // The processes of one rank that ran tests.
  Figures margins;  // How far a figure of one process could pass its ceiling with the tests in another order.
};

struct KnownFinding {
  std::string kind;
  std::string severity;
  std::string site;
  std::string location;
  std::string title;
};

struct TestMarks {
  std::optional<double> budget;
  double failures = 0;
  double expected_failures = 0;
};

struct Profile {
  std::vector<std::string> faults;  // Why its figures cannot be trusted.
  bool is_trimmed = false;          // Then its only findings are errors.
  bool is_of_0_1 = false;  // That version lacks some figures, which is not the same as their being 0.
  bool shares_a_card = false;
  bool is_estimated = false;  // Its footprint is, so nothing is known of its unexplained memory.
  size_t processes = 0;
  std::set<std::string> ranks;
  std::set<std::string> ranks_without_gpu;
  std::set<std::string> gpu_models;
  std::map<std::string, std::string> libraries;
  std::map<Scope, Part> parts;  // Those of sites and owners are whole only through `part_of`.
  std::map<std::string, TestMarks> tests;
  Workers workers;
  std::vector<KnownFinding> findings;
  std::map<std::string, std::string> callers;  // By site, the user's function that calls its own.

  const Part& overall() const { return parts.at({}); }
  std::optional<Part> part_of(const Scope& scope) const;
  // Those that a budget's section names. For sites it is the section itself, which adds them up.
  std::vector<Scope> scopes_matching(const Scope& pattern) const;
  // Those at which a figure is compared once the budget's overall tolerances, or its default, turn it on.
  std::vector<Scope> default_scopes(const Metric& metric) const;
  double own_peak(const std::string& test) const {
    return parts.at({Level::Phase, test}).compared(*kOwnPeak);
  }
  double largest_test() const;
  // Those of this metric that happened. What a test expects beyond the driver's failures may be a pool's.
  double expected_failures(const Metric& metric) const;
};

// A site is named by its id, its label, FILE:LINE, its file or its function.
bool names_site(const std::string& pattern, const std::string& id, const std::string& label);

}  // namespace vramtrace::gate
