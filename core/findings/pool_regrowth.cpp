// A pool that gives its memory back at each wait, and has to take it again.
#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {

void find_pool_regrowth(const Subject& subject, Findings& found) {
  // Any line that allocates from the pool may be the one to regrow it, so they make one finding.
  ledger::PoolCycles::Regrowths all;
  trace::StackId costliest = 0;
  trace::Ticks most_time = 0;
  for (const auto& [stack, regrowths] : subject.replay.patterns.pool_cycles.by_stack()) {
    all.count += regrowths.count;
    all.time += regrowths.time;
    all.largest_reserve = std::max(all.largest_reserve, regrowths.largest_reserve);
    if (regrowths.time >= most_time)
      std::tie(costliest, most_time, all.release_threshold) =
          std::tuple(stack, regrowths.time, regrowths.release_threshold);
  }
  if (all.count < threshold::kRepeats) return;

  const double lost = subject.seconds(all.time);
  const bool by_threshold = ledger::bounded(all.release_threshold) < all.largest_reserve;
  Finding finding = subject.finding("pool-regrowth", subject.severity_of_time(lost), costliest);
  finding.title =
      fmt::format("the memory pool gives its memory back and regrows {}", count_of(all.count, "time"));
  finding.evidence.push_back(fmt::format("Each of those allocations took {} on average, and all of them {}.",
                                         subject.duration(all.time / all.count), format_seconds(lost)));
  finding.evidence.push_back(
      by_threshold
          ? fmt::format("Its release threshold is {}, so each wait empties it down to that. It grows to {}.",
                        format_bytes(all.release_threshold), format_bytes(all.largest_reserve))
          : "Its release threshold is high enough, so something trims it.");
  finding.advice =
      by_threshold
          ? fmt::format("Raise cudaMemPoolAttrReleaseThreshold to at least {}, with cudaMemPoolSetAttribute.",
                        format_bytes(all.largest_reserve))
          : "Take cudaMemPoolTrimTo, or torch.cuda.empty_cache(), out of the loop.";
  finding.cost_seconds = lost;
  finding.figures = {{"regrowths", all.count},
                     {"release_threshold", all.release_threshold},
                     {"reserve_bytes", all.largest_reserve}};
  found.push_back(std::move(finding));
}

}  // namespace vramtrace::findings
