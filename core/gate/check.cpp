#include <fmt/format.h>

#include <span>

#include "core/gate/allowance.h"
#include "core/gate/comparison.h"

namespace vramtrace::gate {
namespace {

// What the library calls the ranges that it had no room to name.
const Scope kUnnamedPhases{Level::Phase, "(further names)"};

// "a, b, c and 4 more"
std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 3;
  const std::string first =
      fmt::format("{}", fmt::join(std::span(names).first(std::min(names.size(), kShown)), ", "));
  return names.size() > kShown ? fmt::format("{} and {} more", first, names.size() - kShown) : first;
}

bool counts_blocks(const Metric& metric) {
  return &metric == kOwnPeak || metric.key.find("tensor") != std::string_view::npos;
}

class Gate {
 public:
  Gate(const Profile& run, const Profile* baseline, const Budget& budget)
      : run_(run), baseline_(baseline), budget_(budget) {}

  Verdict judge() && {
    for (const std::string& text : faults_of(run_, budget_)) fault("the run: " + text);
    for (const Metric& metric : kMetrics) {
      for (const Scope& scope : run_.default_scopes(metric)) rules_[{scope, &metric}] = {metric.tolerance};
    }
    for (const Section& section : budget_.sections) apply(section);
    apply_markers();
    if (baseline_ != nullptr) compare_with(*baseline_);
    if (!has_compared_ && verdict_.faults.empty())
      fault("nothing was compared: give a baseline, or a budget with a limit");
    judge_findings();
    return std::move(verdict_);
  }

 private:
  struct Rule {
    Tolerance tolerance;
    const Section* section = nullptr;  // That names this very scope, which must then be comparable.
  };

  void fault(std::string text) { verdict_.faults.push_back(std::move(text)); }
  void note(const std::string& text) {
    if (std::ranges::find(verdict_.notes, text) == verdict_.notes.end()) verdict_.notes.push_back(text);
  }

  void apply(const Section& section) {
    const std::vector<Scope> scopes = run_.scopes_matching(section.pattern);
    if (scopes.empty()) fault(fmt::format("{}: the run has no {}", section.place, section.pattern.label()));
    if (baseline_ == nullptr && !section.tolerances.empty())
      fault(fmt::format("{}: a tolerance needs a baseline", section.place));
    for (const auto& [metric, limit] : section.limits) {
      size_t known = 0;
      for (const Scope& scope : scopes) known += hold_to(scope, *metric, limit) ? 1 : 0;
      if (known == 0 && !scopes.empty())
        fault(
            fmt::format("{}: the run has no {} for {}", section.place, metric->key, section.pattern.label()));
      doubt_unnamed_phases(section, *metric, limit);
    }
    for (const auto& [metric, tolerance] : section.tolerances) {
      if (section.pattern.level == Level::Overall) set_everywhere(*metric, tolerance);
      for (const Scope& scope : scopes) {
        if (metric->exists_at(scope.level) && (metric != kOwnPeak || run_.tests.contains(scope.name)))
          rules_[{scope, metric}] = {tolerance, &section};
      }
      if (!tolerance.off) doubt_unnamed_phases(section, *metric, 0);
      if (baseline_ != nullptr) refuse_a_limit_as_tolerance(section, *metric, tolerance.amount);
    }
  }

  // Two figures contain or refine another, and follow its tolerance unless they are given their own.
  void set_everywhere(const Metric& metric, Tolerance tolerance) {
    for (const Scope& scope : run_.default_scopes(metric)) rules_[{scope, &metric}] = {tolerance};
    if (&metric == kLive) rules_[{Scope{}, kLiveUncached}] = {tolerance};
    tolerance.fraction = std::max(tolerance.fraction, kCardPeak->tolerance.fraction);
    if (&metric == kDevicePeak) rules_[{Scope{}, kCardPeak}] = {tolerance};
  }

  // A range that had no room for its name may be one that the section means.
  void doubt_unnamed_phases(const Section& section, const Metric& metric, double limit) {
    const auto unnamed = run_.parts.find(kUnnamedPhases);
    if (section.pattern.level != Level::Phase || unnamed == run_.parts.end()) return;
    // A process that has kept a name has kept every range of that name.
    if (run_.processes == 1 && run_.parts.contains(section.pattern)) return;
    if (const double value = unnamed->second.compared(metric); value > limit) {
      fault(fmt::format(
          "{}: {} cannot be judged. The program has too many names of ranges, and the {} of those "
          "that were not kept is {}: leave numbers out of the names",
          section.place, section.pattern.label(), metric.title, format_figure(metric, value)));
    }
  }

  // In TOML, a limit that is typed anywhere below [tolerance] belongs to that table. Counts, leftovers and
  // overheads are often near 0, so a large tolerance for them may well be meant, and only gets a note.
  void refuse_a_limit_as_tolerance(const Section& section, const Metric& metric, double amount) {
    const double real =
        &metric == kOwnPeak ? baseline_->largest_test() : baseline_->overall().compared(metric);
    if (real == 0 || amount < real || &metric == kUnexplained ||
        metric.key.find("peak") == std::string_view::npos)
      return;
    fault(
        fmt::format("{}: the tolerance for {} is {}, and the whole baseline needs only {}. A limit belongs "
                    "above the heading of the tolerances; if so much growth is meant, give it as a share",
                    section.place, metric.key, format_bytes(amount), format_bytes(real)));
  }

  void add(Comparison comparison, double allowed, const Part& part) {
    const Metric& metric = *comparison.metric;
    comparison.allowed = allowed;
    has_compared_ = true;
    const double at_most = std::min(figure(part.at_most, metric.key).value_or(0),
                                    figure(run_.overall().figures, metric.key).value_or(0));
    if (comparison.failed() || at_most <= allowed)
      return verdict_.comparisons.push_back(std::move(comparison));
    fault(fmt::format(
        "the {} of {} cannot be judged: {} is allowed, and it lies between {} and {}. Only a trace "
        "that was not folded tells more; a JSON summary does not",
        metric.title, comparison.scope.label(), format_bytes(allowed), format_bytes(comparison.after),
        format_bytes(at_most)));
  }

  // Returns whether the run has the figure.
  bool hold_to(const Scope& scope, const Metric& metric, double limit) {
    const Part part = run_.part_of(scope).value_or(Part{});
    if (!part.figures.contains(metric.key) || (&metric == kUnexplained && run_.is_estimated)) return false;
    if (counts_failures(metric)) limit += run_.expected_failures(metric);
    add(compare(scope, metric, nullptr, part, run_, false), limit, part);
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
    for (const std::string& text : other_surroundings(baseline, run_)) note(text);
    find_what_is_missing(baseline);
    std::vector<std::string> new_tests;
    for (const auto& [subject, rule] : rules_) {
      const auto& [scope, metric] = subject;
      if (rule.tolerance.off) continue;
      if (metric != kOwnPeak || baseline.tests.contains(scope.name)) {
        compare_figure(baseline, scope, *metric, rule);
      } else if (run_.own_peak(scope.name) != 0) {
        new_tests.push_back(scope.name);
      }
    }
    hold_new_tests(baseline, new_tests);
    if (run_.is_estimated)
      note("the driver gave no footprint of the process alone, so unexplained memory cannot be seen");
    if (tests_are_dealt_out(baseline, run_))
      note(
          "tests ran in several processes, so each may need what the baseline's tests could have in any "
          "order");
  }

  // Whether a figure that is compared by default says anything that no other does.
  bool is_worth_comparing(const Profile& baseline, const Scope& scope, const Metric& metric,
                          const Part& before, const Part& after) const {
    if (&metric == kCardPeak) return run_.shares_a_card;
    if (&metric == kPoolFailures) return before.compared(metric) != 0 || after.compared(metric) != 0;
    if (scope.is_rank_or_device() && before.compared(metric) == 0 && after.compared(metric) == 0)
      return false;
    return !repeats_the_whole(scope, baseline, run_) && !repeats_another(metric, before, after);
  }

  bool has_newly_seen_blocks(const Profile& baseline) const {
    return baseline.is_of_0_1 && baseline.overall().compared(*kTensorPeak) == 0 &&
           run_.overall().compared(*kTensorPeak) != 0;
  }

  void compare_figure(const Profile& baseline, const Scope& scope, const Metric& metric, const Rule& rule) {
    if (has_newly_seen_blocks(baseline) && counts_blocks(metric))
      return note(
          "the baseline is from vramtrace 0.1.0, which did not see inside this run's pools: update it");
    const Part before = baseline.part_of(scope).value_or(Part{});
    const Part after = run_.part_of(scope).value_or(Part{});
    if (rule.section == nullptr && !is_worth_comparing(baseline, scope, metric, before, after)) return;
    // A rank, a device or a kind of memory that the baseline did not use is allowed nothing.
    const bool is_new_rank = scope.level == Level::Rank && !baseline.ranks.contains(scope.name);
    const bool was_unused =
        scope.is_rank_or_device() && metric.is_default() && (!baseline.is_of_0_1 || is_new_rank);
    if (!before.figures.contains(metric.key) && !was_unused) {
      if (rule.section != nullptr) {
        return fault(fmt::format("the baseline has no {} for {}: update it with this budget", metric.key,
                                 scope.label()));
      }
      const bool is_seen = after.compared(metric) != 0 && !repeats_the_whole(scope, run_, run_);
      if (is_seen)
        note("the baseline is from vramtrace 0.1.0, and lacks some figures that this run has: update it");
      return;
    }
    if (!after.figures.contains(metric.key)) {
      if (rule.section != nullptr) fault(fmt::format("the run has no {} for {}", metric.key, scope.label()));
      return;
    }
    if (rule.section != nullptr && 2 * rule.tolerance.amount > before.compared(metric)) {
      note(fmt::format("{}: {} may grow by {}, since it is given as a tolerance and not as a limit",
                       rule.section->place, metric.key, format_figure(metric, rule.tolerance.amount)));
    }
    const double allowed = allowance(baseline, scope, before, metric, run_) + rule.tolerance.amount +
                           rule.tolerance.fraction * before.compared(metric);
    if (after.compared(metric) > allowed && std::isinf(figure(before.at_most, metric.key).value_or(0))) {
      note(fmt::format("the baseline has only what {} held at the overall peak: update it with this budget",
                       scope.label()));
    }
    add(compare(scope, metric, &before, after, run_, true), allowed, after);
  }

  // With no figure of its own to keep to, a new test may need as much as the largest old one.
  void hold_new_tests(const Profile& baseline, const std::vector<std::string>& names) {
    if (names.empty()) return;
    if (baseline.tests.empty()) return note("the baseline has no tests, so none is compared: update it");
    const double limit = baseline.largest_test() * (1 + kOwnPeak->tolerance.fraction);
    for (const std::string& name : names) {
      if (!run_.tests.at(name).budget) hold_to({Level::Phase, name}, *kOwnPeak, limit);
    }
    note("not in the baseline, so held to their budgets or to its largest test: " + some_of(names));
  }

  void find_what_is_missing(const Profile& baseline) {
    for (const std::string& text : baseline.faults) fault("the baseline: " + text);
    std::vector<std::string> ranks;
    std::ranges::set_difference(baseline.ranks, run_.ranks, std::back_inserter(ranks));
    if (!ranks.empty()) fault("the run lacks the baseline's rank " + some_of(ranks));
    // How many of a pool's workers come to use the GPU is up to the scheduler.
    if (ranks.empty() && baseline.tests.empty() && run_.processes < baseline.processes)
      note(fmt::format("the run has {}, and the baseline {}", count_of(run_.processes, "process"),
                       baseline.processes));
    std::vector<std::string> tests;
    for (const auto& [name, marks] : baseline.tests) {
      if (!run_.tests.contains(name) && baseline.own_peak(name) != 0) tests.push_back(name);
    }
    if (!tests.empty()) fault("the run lacks the baseline's test " + some_of(tests));
    // Tensors that vanish altogether are more likely unseen than saved.
    if (baseline.overall().compared(*kTensorPeak) != 0 && run_.overall().compared(*kTensorPeak) == 0)
      fault("the baseline has tensors, but the run shows none");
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
      if (std::ranges::any_of(budget_.suppressions,
                              [&](const Suppression& rule) { return suppresses(rule, finding); }))
        continue;
      const bool is_error = finding.severity == "error";
      const bool names_a_failure = (finding.kind == "out-of-memory" && finding.severity != "note") ||
                                   finding.kind == "allocator-retry";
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
  std::map<std::pair<Scope, const Metric*>, Rule> rules_;
};

}  // namespace

std::vector<std::string> faults_of(const Profile& run, const Budget& budget) {
  std::vector<std::string> faults = run.faults;
  // Ranks count from 0, so any gap shows among the first few.
  std::set<std::string> ranks = run.ranks;
  ranks.insert(run.ranks_without_gpu.begin(), run.ranks_without_gpu.end());
  const uint64_t expected = std::max<uint64_t>(ranks.size(), budget.ranks.value_or(0));
  for (uint64_t rank = 0; rank < expected; ++rank) {
    if (ranks.contains(std::to_string(rank))) continue;
    faults.push_back(fmt::format("rank {} is missing; it has {}", rank, count_of(ranks.size(), "rank")));
    break;
  }
  return faults;
}

Verdict check(const Profile& run, const Profile* baseline, const Budget& budget) {
  return Gate(run, baseline, budget).judge();
}

}  // namespace vramtrace::gate
