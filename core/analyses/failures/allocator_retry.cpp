// A request that failed, and that the program recovered from.
#include "core/analyses/failures/capacity_probing.h"

namespace vramtrace::analyses {
namespace {

void find_allocator_retry(const TracedProcess& process, Findings& found) {
  for (const Failure& failure : process.get<Failures>().all()) {
    if (!is_recovery(failure.fate) || failure.call.outcome == trace::Outcome::TooLarge) continue;
    if (failure.fate == Fate::MadeDo && is_capacity_probing(process, failure)) continue;
    const double lost = process.seconds(failure.until_recovered);
    const bool same_size = failure.fate == Fate::Retried;
    const bool did_without = failure.is_optional && !same_size;
    Finding finding = finding_about(
        process, "allocator-retry",
        failure.episodes >= threshold::kRepeats ? process.severity_of_time(lost) : Severity::Note, failure);
    finding.depth = Depth::Event;
    finding.title = fmt::format(
        "a request for {} failed {}, and {}", format_bytes(failure.call.bytes),
        count_of(failure.episodes, "time"),
        same_size     ? "succeeded when tried again"
        : did_without ? process.pool_name(failure.pool) + " did without it"
                      : fmt::format("the program made do with {}", format_bytes(failure.granted_bytes)));
    finding.evidence.push_back(
        did_without ? "The request was marked as optional, like scratch space for a faster algorithm."
                    : fmt::format("Recovering took {}.", format_seconds(lost)));
    if (failure.freed_meanwhile.count != 0) {
      finding.evidence.push_back(fmt::format("In between, {} gave back {}.",
                                             count_of(failure.freed_meanwhile.count, "free"),
                                             format_bytes(failure.freed_meanwhile.bytes)));
    }
    if (process.ending.is_bad() && process.get<Failures>().decisive() == nullptr)
      finding.evidence.emplace_back(
          "The program later ended badly. The trace does not show whether this had a part in that.");
    finding.advice = same_size     ? "The job is at the edge of the card. Leave it some room, with a smaller "
                                     "batch or sizes that vary less."
                     : did_without ? "Nothing is needed, though the job may run faster with more memory free."
                                   : "If the smaller size is enough, ask for that at once.";
    finding.cost_seconds = lost;
    finding.figures = {{"retries", failure.episodes}, {"freed_bytes", failure.freed_meanwhile.bytes}};
    found.push_back(std::move(finding));
  }
}

}  // namespace

extern const Analysis kAllocatorRetry{.find = find_allocator_retry};

}  // namespace vramtrace::analyses
