// A memory call far slower than its like, or one that never returned.
#include <csignal>

#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

using ledger::SlowCall;

constexpr uint64_t kCallsThatMakeALike = 4;

std::string call_name(const Subject& subject, trace::StringId api, int64_t bytes) {
  return subject.function_name(api) + (bytes != 0 ? fmt::format(" of {}", format_bytes(bytes)) : "");
}

std::optional<double> usual_seconds(const Subject& subject, const SlowCall& slow) {
  const ledger::CallTotals& totals = *subject.replay.calls.by_api()[slow.call.api];
  if (totals.count - totals.failures < kCallsThatMakeALike) return std::nullopt;
  return subject.seconds(totals.quantile(0.25));
}

bool is_outlier(const Subject& subject, const SlowCall& slow) {
  if (subject.replay.patterns.slow_frees.waited_for_kernels(slow.call, slow.after_launch, slow.bytes,
                                                            slow.moves_pages))
    return false;
  const double per_gib = slow.moves_pages ? threshold::kSecondsPerPinnedGiB : threshold::kSecondsPerDeviceGiB;
  const double expected = usual_seconds(subject, slow).value_or(threshold::kTypicalCallSeconds) +
                          share(slow.bytes, kGiB) * per_gib;
  return subject.seconds(slow.call.duration) >=
         std::max(threshold::kNotableSeconds, expected * threshold::kSlowCallRatio);
}

void find_outliers(const Subject& subject, Findings& found) {
  struct Outliers {
    const SlowCall* worst = nullptr;
    uint64_t count = 0;
    double seconds = 0;
  };
  std::map<uint32_t, Outliers> by_place;
  for (const SlowCall& slow : subject.replay.calls.slowest()) {
    if (!is_outlier(subject, slow)) continue;
    Outliers& outliers = by_place[subject.place(slow.call.stack)];
    if (outliers.worst == nullptr || slow.call.duration > outliers.worst->call.duration)
      outliers.worst = &slow;
    ++outliers.count;
    outliers.seconds += subject.seconds(slow.call.duration);
  }
  for (const auto& [place, outliers] : by_place) {
    const SlowCall& worst = *outliers.worst;
    const bool is_long = outliers.seconds >= threshold::kSlowCallWarningSeconds;
    Finding finding = subject.finding(
        "slow-call", is_long ? subject.severity_of_time(outliers.seconds) : Severity::Note, worst.call.stack);
    finding.title = fmt::format("{} took {}", call_name(subject, worst.call.api, worst.bytes),
                                subject.duration(worst.call.duration));
    const std::optional<double> usual = usual_seconds(subject, worst);
    finding.evidence.push_back(
        fmt::format("It began at {}. {}", format_seconds(subject.clock.time(worst.call.start)),
                    usual ? fmt::format("This function usually took {}.", format_seconds(*usual))
                          : "Such a call normally takes a few milliseconds at most."));
    if (outliers.count > 1) {
      finding.evidence.push_back(fmt::format("{} here were as far out, and took {} together.",
                                             count_of(outliers.count, "call"),
                                             format_seconds(outliers.seconds)));
    }
    finding.advice =
        "Allocate once and reuse the memory, or use a pool, so that the driver is off the critical path. It "
        "also stalls "
        "while another thread or process holds its locks.";
    finding.cost_seconds = outliers.seconds;
    finding.figures = {
        {"seconds", subject.seconds(worst.call.duration)}, {"calls", outliers.count}, {"bytes", worst.bytes}};
    found.push_back(std::move(finding));
  }
}

void find_unreturned(const Subject& subject, Findings& found) {
  for (const trace::RunningCall& call : subject.running_calls) {
    const double began = subject.clock.time(call.start);
    const double lasted = std::max(subject.run_seconds() - began, 0.0);
    if (was_killed_in_startup(subject, call)) continue;
    // Exit cuts off whatever other threads were doing.
    if (subject.ending.exit_code && lasted < threshold::kSlowCallWarningSeconds) continue;
    Finding finding = subject.finding(
        "slow-call", subject.ending.may_be_running ? Severity::Note : Severity::Warning, call.stack);
    const std::string name = call_name(subject, call.api, ledger::bounded(call.bytes));
    finding.title =
        fmt::format("{} {}", name, subject.ending.may_be_running ? "has not returned yet" : "never returned");
    finding.evidence.push_back(subject.ending.time
                                   ? fmt::format("It began at {}, and the process ended {} later.",
                                                 format_seconds(began), format_seconds(lasted))
                                   : fmt::format("It began at {}, and is still running where the trace ends.",
                                                 format_seconds(began)));
    const int ended_by = subject.ending.signal.value_or(0);
    const bool crashed = ended_by == SIGSEGV || ended_by == SIGBUS || ended_by == SIGABRT;
    finding.advice =
        crashed
            ? "The process crashed during this call: check its arguments, and what other threads were doing."
            : "If the program hung, it hung here. Look for a kernel that never ends, and at the system log "
              "for driver errors.";
    finding.cost_seconds = lasted;
    found.push_back(std::move(finding));
  }
}

}  // namespace

void find_slow_calls(const Subject& subject, Findings& found) {
  find_unreturned(subject, found);
  find_outliers(subject, found);
}

}  // namespace vramtrace::findings
