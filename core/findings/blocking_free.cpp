// A free that waits for running kernels.
#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {

void find_blocking_frees(const Subject& subject, Findings& found) {
  std::map<uint32_t, ledger::SlowFrees::Totals> by_place;
  for (const auto& [stack, totals] : subject.replay.patterns.slow_frees.by_stack()) {
    if (totals.waits == 0) continue;
    ledger::SlowFrees::Totals& sum = by_place[subject.place(stack)];
    sum.waits += totals.waits;
    sum.waited += totals.waited;
    if (totals.longest.duration > sum.longest.duration) sum.longest = totals.longest;
  }
  for (const auto& [place, totals] : by_place) {
    const double waited = subject.seconds(totals.waited);
    if (waited < threshold::kNotableSeconds) continue;
    // A single one is often just where the program waits for its result.
    Finding finding =
        subject.finding("blocking-free", totals.waits > 1 ? subject.severity_of_time(waited) : Severity::Note,
                        totals.longest.stack);
    finding.title = fmt::format("{} waits for running kernels, for {} in all",
                                subject.function_name(totals.longest.api), format_seconds(waited));
    finding.evidence.push_back(
        fmt::format("{} came after launches that nothing had waited for. The longest took {}.",
                    count_of(totals.waits, "free"), subject.duration(totals.longest.duration)));
    finding.evidence.emplace_back(
        "The kernels take that time anyway: what can be won back is the work that this thread could have "
        "done meanwhile.");
    finding.advice =
        "Keep the buffer and reuse it, or use cudaMallocAsync and cudaFreeAsync, which do not wait.";
    finding.cost_seconds = waited;
    finding.figures = {{"frees", totals.waits},
                       {"longest_seconds", subject.seconds(totals.longest.duration)}};
    found.push_back(std::move(finding));
  }
}

}  // namespace vramtrace::findings
