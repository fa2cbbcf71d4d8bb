// What the gate knows of one run. It always comes from a JSON summary, so the two never disagree.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/summary/gate/metrics.h"

namespace vramtrace::gate {

// By key. A figure that is absent is unknown, except on a line, where it is 0.
using Figures = std::map<std::string, double, std::less<>>;

inline std::optional<double> figure(const Figures& figures, std::string_view key) {
  const auto found = figures.find(key);
  return found != figures.end() ? std::optional(found->second) : std::nullopt;
}

struct Line {
  std::string site;
  std::string label;
  std::string owner;
  Figures figures;
  bool is_whole_site = false;  // The summary did not list the site's lines.
};

struct Part {
  Figures figures;
  std::vector<Line> lines;
};

struct KnownFinding {
  std::string kind;
  std::string severity;
  std::string site;
  std::string location;
  std::string title;
  bool expected = false;  // By a test's marker.
};

struct TestMarks {
  std::optional<double> budget;
  double failures = 0;
  double expected_failures = 0;
};

struct Profile {
  std::vector<std::string> faults;  // Why its figures cannot be trusted.
  bool is_trimmed = false;          // Then its only findings are errors.
  size_t processes = 0;
  std::set<std::string> ranks;
  std::set<std::string> gpu_models;
  std::map<std::string, std::string> libraries;
  uint64_t threads = 0;  // 0 if unknown.
  bool shared_cache = false;
  std::map<Scope, Part> parts;  // Sites are not among them, and owners have no lines: see part_of.
  std::map<std::string, TestMarks> tests;
  std::vector<KnownFinding> findings;
  std::map<std::string, std::string> callers;  // By site, the user's function that calls its own.

  const Part& overall() const { return parts.at({}); }
  std::optional<Part> part_of(const Scope& scope) const;
  // Those that a budget's section names. For sites it is the section itself, which adds them up.
  std::vector<Scope> scopes_matching(const Scope& pattern) const;
};

// A site is named by its id, its label, FILE:LINE, its file or its function.
bool names_site(const std::string& pattern, const std::string& id, const std::string& label);

}  // namespace vramtrace::gate
