// An allocator that gives its cache back and takes it again: after a failure, or because it is told to.
#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

using ledger::Recovery;

void find_retries(const Subject& subject, Findings& found) {
  for (const ledger::Failure& failure : subject.replay.failures.all()) {
    if (failure.recovery == Recovery::None || failure.call.outcome == trace::Outcome::TooLarge) continue;
    if (failure.recovery == Recovery::Smaller && is_capacity_probing(subject, failure)) continue;
    const double lost = subject.seconds(failure.until_recovered);
    const bool same_size = failure.recovery == Recovery::Retried;
    Finding finding = subject.finding(
        "allocator-retry",
        failure.episodes >= threshold::kRepeats ? subject.severity_of_time(lost) : Severity::Note,
        failure.call.stack);
    finding.title = fmt::format(
        "a request for {} failed {}, and {}", format_bytes(failure.call.bytes),
        count_of(failure.episodes, "time"),
        same_size ? "succeeded when tried again"
                  : fmt::format("the program made do with {}", format_bytes(failure.granted_bytes)));
    finding.evidence.push_back(fmt::format("This was not fatal. Recovering took {}.", format_seconds(lost)));
    if (failure.freed_meanwhile.count != 0) {
      finding.evidence.push_back(fmt::format("In between, {} gave back {}.",
                                             count_of(failure.freed_meanwhile.count, "free"),
                                             format_bytes(failure.freed_meanwhile.bytes)));
    }
    finding.advice = same_size ? "The job is at the edge of the card. Leave it some room, with a smaller "
                                 "batch or sizes that vary less."
                               : "If the smaller size is enough, ask for that at once.";
    finding.cost_seconds = lost;
    finding.figures = {{"retries", failure.episodes}, {"freed_bytes", failure.freed_meanwhile.bytes}};
    found.push_back(std::move(finding));
  }
}

// cuDNN's search for algorithms empties the cache too, from inside an operator, and only while warming up.
bool is_inside_an_operator(const symbols::Site& site) {
  return std::ranges::any_of(site.frames,
                             [](const symbols::Frame* frame) { return frame->module == "libtorch_cuda.so"; });
}

void find_flushes(const Subject& subject, Findings& found) {
  int64_t all_flushed = 0;
  trace::Ticks in_segments = 0;
  for (const ledger::Book& book : subject.books()) {
    for (const ledger::Holder& holder : book.holders()) {
      if (holder.use != ledger::Use::Segment || holder.frees == 0) continue;
      all_flushed += ledger::bounded(holder.allocated_bytes) - holder.live.bytes;
      in_segments += holder.freeing - holder.waiting + holder.allocating / holder.allocations * holder.frees;
    }
  }
  for (const auto& [stack, totals] : subject.replay.patterns.slow_frees.by_stack()) {
    if (totals.flushes < threshold::kRepeats || is_inside_an_operator(subject.sites.of(stack))) continue;
    const double lost = subject.seconds(in_segments) * share(totals.flushed_bytes, all_flushed);
    Finding finding = subject.finding(
        "allocator-retry",
        subject.severity_of_time(lost, subject.seconds(totals.flushing_until - totals.flushing_from)), stack);
    finding.title =
        fmt::format("PyTorch's cache is emptied {}, and filled again", count_of(totals.flushes, "time"));
    finding.evidence.push_back(
        fmt::format("{} went back to the driver in all. Freeing and allocating it again took about {}.",
                    format_bytes(totals.flushed_bytes), format_seconds(lost)));
    finding.advice =
        "Take torch.cuda.empty_cache() out of the loop: PyTorch reuses its cache, and empties it by itself "
        "when memory is short.";
    finding.cost_seconds = lost;
    finding.figures = {{"flushes", totals.flushes}, {"freed_bytes", totals.flushed_bytes}};
    found.push_back(std::move(finding));
  }
}

}  // namespace

void find_allocator_retries(const Subject& subject, Findings& found) {
  find_retries(subject, found);
  find_flushes(subject, found);
}

}  // namespace vramtrace::findings
