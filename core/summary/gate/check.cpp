#include <fmt/format.h>

#include "core/summary/gate/comparison.h"

namespace vramtrace::gate {
namespace {

// "a, b, c and 4 more"
std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 3;
  const std::string first =
      fmt::format("{}", fmt::join(std::span(names).first(std::min(names.size(), kShown)), ", "));
  return names.size() > kShown ? fmt::format("{} and {} more", first, names.size() - kShown) : first;
}

class Gate {
 public:
  Gate(const Profile& run, const Profile* baseline, const Budget& budget)
      : run_(run), baseline_(baseline), budget_(budget) {}

  Verdict judge() && {
    for (const std::string& fault : faults_of(run_, budget_)) verdict_.faults.push_back("the run: " + fault);
    if (baseline_ != nullptr) choose_default_tolerances(*baseline_);
    for (const Section& section : budget_.sections) apply(section);
    apply_markers();
    if (baseline_ != nullptr) compare_with(*baseline_);
    if (!has_compared_ && verdict_.faults.empty())
      verdict_.faults.emplace_back("nothing was compared: give a baseline, or a budget with a limit");
    judge_findings();
    return std::move(verdict_);
  }

 private:
  void choose_default_tolerances(const Profile& baseline) {
    const bool tests_are_spread =
        !run_.tests.empty() && run_.ranks.empty() && std::max(run_.processes, baseline.processes) > 1;
    const bool cache_is_shared = run_.shared_cache || baseline.shared_cache;
    if (tests_are_spread) {
      verdict_.notes.emplace_back(
          "tests ran in several processes, so each test is compared and overall sizes are not");
    } else if (cache_is_shared) {
      verdict_.notes.emplace_back(
          "threads share a framework's cache, whose size varies, so its tensors count in its place");
    }
    for (const Metric& metric : kMetrics) {
      const bool is_size = metric.quantity == Quantity::Bytes;
      if (!metric.by_default || !metric.exists_at(Level::Overall) || (is_size && tests_are_spread)) continue;
      if (&metric == kLive
              ? cache_is_shared
              : &metric == kDevicePeak && baseline.threads != 0 && run_.shared_cache != baseline.shared_cache)
        continue;
      tolerances_[{Scope{}, &metric}] = {.fraction = is_size ? kDefaultTolerance : 0};
    }
    set_for_tests({.fraction = kDefaultTolerance});
  }

  void set_for_tests(const Tolerance& tolerance) {
    for (const auto& [name, marks] : run_.tests)
      tolerances_[{Scope{Level::Phase, name}, kOwnPeak}] = tolerance;
  }

  void apply(const Section& section) {
    const std::vector<Scope> scopes = run_.scopes_matching(section.pattern);
    if (scopes.empty())
      verdict_.faults.push_back(fmt::format("{}: the run has no {}", section.place, section.pattern.label()));
    if (baseline_ == nullptr && !section.tolerances.empty())
      verdict_.faults.push_back(fmt::format("{}: a tolerance needs a baseline", section.place));
    for (const auto& [metric, limit] : section.limits) {
      size_t known = 0;
      for (const Scope& scope : scopes) known += hold_to(scope, *metric, limit) ? 1 : 0;
      if (known == 0 && !scopes.empty())
        verdict_.faults.push_back(
            fmt::format("{}: the run has no {} for {}", section.place, metric->key, section.pattern.label()));
    }
    for (const auto& [metric, tolerance] : section.tolerances) {
      if (!metric->exists_at(section.pattern.level)) {
        set_for_tests(tolerance);
        continue;
      }
      for (const Scope& scope : scopes) {
        if (metric != kOwnPeak || run_.tests.contains(scope.name)) tolerances_[{scope, metric}] = tolerance;
      }
    }
  }

  // Returns whether the run has the figure.
  bool hold_to(const Scope& scope, const Metric& metric, double limit) {
    const Part part = run_.part_of(scope).value_or(Part{});
    const std::string_view key =
        &metric == kOwnPeak && budget_.pooled_threads ? metric.pooled_key : metric.key;
    const std::optional<double> value = figure(part.figures, key);
    if (!value) return false;
    verdict_.comparisons.push_back(
        {scope, &metric, key, std::nullopt, *value, limit, line_changes({}, part.lines, metric.key)});
    has_compared_ = true;
    return true;
  }

  void apply_markers() {
    for (const auto& [name, marks] : run_.tests) {
      const Scope scope{Level::Phase, name};
      if (marks.budget) hold_to(scope, *kOwnPeak, *marks.budget);
      if (marks.failures == 0) continue;
      const bool is_known = baseline_ != nullptr && baseline_->tests.contains(name);
      const double allowed =
          std::max(marks.expected_failures, is_known ? baseline_->tests.at(name).failures : 0);
      verdict_.comparisons.push_back(
          {scope, kFailures, kFailures->key, std::nullopt, marks.failures, allowed});
    }
  }

  void compare_with(const Profile& baseline) {
    const Comparer comparer(baseline, run_, budget_.pooled_threads);
    for (const std::string& note : comparer.notes()) verdict_.notes.push_back(note);
    find_what_is_missing(baseline);
    std::vector<std::string> new_tests;
    for (const auto& [subject, tolerance] : tolerances_) {
      const auto& [scope, metric] = subject;
      if (tolerance.off) continue;
      if (metric == kOwnPeak && !baseline.tests.contains(scope.name)) {
        if (figure(run_.parts.at(scope).figures, metric->key) != 0.0) new_tests.push_back(scope.name);
      } else if (std::optional<Comparison> comparison = comparer.compare(scope, *metric)) {
        // A share is of the observed peak, which a sum over many threads can far exceed.
        const double before = comparison->before.value_or(0);
        const double observed =
            figure(baseline.part_of(scope).value_or(Part{}).figures, metric->key).value_or(0);
        const double base = observed > 0 ? std::min(before, observed) : before;
        comparison->allowed = before + tolerance.amount + tolerance.fraction * base;
        suggest_pool(baseline, *comparison);
        verdict_.comparisons.push_back(std::move(*comparison));
        has_compared_ = true;
      } else {
        verdict_.faults.push_back(fmt::format("the baseline has no {} for {}: update it with this budget",
                                              metric->key, scope.label()));
      }
    }
    hold_new_tests(baseline, new_tests);
  }

  void suggest_pool(const Profile& baseline, const Comparison& comparison) {
    if (!comparison.failed() || comparison.key != kDevicePeak->steady_key || comparison.scope != Scope{})
      return;
    const std::string_view key = kDevicePeak->pooled_key;
    if (figure(run_.overall().figures, key) > figure(baseline.overall().figures, key)) return;
    verdict_.notes.emplace_back(
        R"(the largest worker thread did not grow. If a pool deals out tasks as threads fall idle, put threads = "pool" in the budget)");
  }

  // With no figure of its own to keep to, a new test may need as much as the largest old one.
  void hold_new_tests(const Profile& baseline, const std::vector<std::string>& names) {
    if (names.empty()) return;
    if (baseline.tests.empty()) {
      verdict_.notes.emplace_back("the baseline has no tests, so none is compared: update it");
      if (run_.processes > 1)
        verdict_.faults.emplace_back("neither tests nor overall sizes could be compared");
      return;
    }
    double largest = 0;
    for (const auto& [name, marks] : baseline.tests)
      largest = std::max(largest,
                         figure(baseline.parts.at({Level::Phase, name}).figures, kOwnPeak->key).value_or(0));
    for (const std::string& name : names) {
      if (!run_.tests.at(name).budget)
        hold_to({Level::Phase, name}, *kOwnPeak, largest * (1 + kDefaultTolerance));
    }
    verdict_.notes.push_back("not in the baseline, so held to their budgets or to its largest test: " +
                             some_of(names));
  }

  void find_what_is_missing(const Profile& baseline) {
    for (const std::string& fault : baseline.faults) verdict_.faults.push_back("the baseline: " + fault);
    std::vector<std::string> ranks;
    std::ranges::set_difference(baseline.ranks, run_.ranks, std::back_inserter(ranks));
    if (!ranks.empty()) verdict_.faults.push_back("the run lacks the baseline's rank " + some_of(ranks));
    if (ranks.empty() && baseline.tests.empty() && run_.processes < baseline.processes)
      verdict_.faults.push_back(fmt::format("the run has {}, and the baseline {}",
                                            count_of(run_.processes, "process"), baseline.processes));
    std::vector<std::string> tests;
    for (const auto& [name, marks] : baseline.tests) {
      if (!run_.tests.contains(name) &&
          figure(baseline.parts.at({Level::Phase, name}).figures, kOwnPeak->key) != 0.0)
        tests.push_back(name);
    }
    if (!tests.empty()) verdict_.faults.push_back("the run lacks the baseline's test " + some_of(tests));
    // Tensors that vanish altogether are more likely unseen than saved.
    if (figure(baseline.overall().figures, "peak_tensor_bytes") != 0.0 &&
        figure(run_.overall().figures, "peak_tensor_bytes") == 0.0)
      verdict_.faults.emplace_back("the baseline has tensors, but the run shows none");
  }

  // Warnings can rest on times, so they only help to explain a failure.
  void judge_findings() {
    const auto suppresses = [](const Suppression& rule, const KnownFinding& finding) {
      return rule.kind == finding.kind &&
             (rule.site.empty() || names_site(rule.site, finding.site, finding.location));
    };
    const bool explain = !verdict_.passed();
    for (const KnownFinding& finding :
         baseline_ != nullptr ? findings_only_in(run_, *baseline_) : run_.findings) {
      if (finding.expected || std::ranges::any_of(budget_.suppressions, [&](const Suppression& rule) {
            return suppresses(rule, finding);
          }))
        continue;
      const bool is_error = finding.severity == "error";
      const bool names_a_failure = finding.kind == "out-of-memory" || finding.kind == "allocator-retry";
      if (is_error || (explain && names_a_failure)) verdict_.findings.push_back({finding, true, is_error});
    }
    for (const Suppression& rule : budget_.suppressions) {
      if (std::ranges::none_of(run_.findings,
                               [&](const KnownFinding& finding) { return suppresses(rule, finding); }))
        verdict_.notes.push_back(
            fmt::format("{}: no {} finding was there to suppress", rule.place, rule.kind));
    }
  }

  const Profile& run_;
  const Profile* baseline_;
  const Budget& budget_;
  Verdict verdict_{.is_gate = true};
  bool has_compared_ = false;
  std::map<std::pair<Scope, const Metric*>, Tolerance> tolerances_;
};

}  // namespace

std::vector<std::string> faults_of(const Profile& run, const Budget& budget) {
  std::vector<std::string> faults = run.faults;
  // Ranks count from 0, so any gap shows among the first few.
  const uint64_t expected = std::max<uint64_t>(run.ranks.size(), budget.ranks.value_or(0));
  for (uint64_t rank = 0; rank < expected; ++rank) {
    if (run.ranks.contains(std::to_string(rank))) continue;
    faults.push_back(fmt::format("rank {} is missing; it has {}", rank, count_of(run.ranks.size(), "rank")));
    break;
  }
  return faults;
}

Verdict check(const Profile& run, const Profile* baseline, const Budget& budget) {
  return Gate(run, baseline, budget).judge();
}

}  // namespace vramtrace::gate
