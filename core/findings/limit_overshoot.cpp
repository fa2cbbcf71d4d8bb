// Memory that `--limit` cannot refuse took the footprint past the limit.
#include <fmt/format.h>

#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

using ledger::Row;

// An allocation is admitted only within the limit, so the excess came after the last one: newest first.
std::vector<ledger::Holding> latecomers(const ledger::Book& book, const ledger::Snapshot& peak,
                                        int64_t excess) {
  const auto holder = [&](const ledger::Holding& holding) -> auto& { return book.holders()[holding.holder]; };
  std::vector<ledger::Holding> newest_first = peak.holdings;
  std::erase_if(newest_first, [&](const ledger::Holding& holding) {
    const ledger::Use use = holder(holding).use;
    return !ledger::is_measured(use) &&
           (!ledger::is_requested(use) || holder(holding).held_since > peak.time);
  });
  std::ranges::stable_sort(newest_first, std::greater{},
                           [&](const ledger::Holding& holding) { return holder(holding).held_since; });
  std::vector<ledger::Holding> result;
  for (const ledger::Holding& holding : newest_first) {
    if (excess <= 0 || !ledger::is_measured(holder(holding).use)) break;
    result.push_back(holding);
    excess -= holding.tally.bytes;
  }
  return result;
}

std::string cannot_be_refused(const ledger::Rows& rows) {
  std::vector<std::string> parts;
  for (const Row which :
       {Row::Context, Row::Code, Row::LocalMemory, Row::Streams, Row::Graphs, Row::Unexplained}) {
    if (row(rows, which) <= 0) continue;
    parts.push_back(fmt::format("{} {}", ledger::kRowNames[static_cast<size_t>(which)].title,
                                format_bytes(row(rows, which))));
  }
  return fmt::format("Memory with no call to refuse: {}.", fmt::join(parts, ", "));
}

void examine(const Subject& subject, trace::DeviceId device, int64_t limit, Findings& found) {
  const ledger::Book& book = subject.books()[device];
  ledger::Snapshot peak = book.snapshot(ledger::Mark::Footprint);
  if (peak.levels.estimate) peak.levels.unexplained = 0;  // Most likely another process's.
  const ledger::Rows rows = subject.rows(peak.levels);
  // A card of that size would have taken these back.
  const int64_t needed = peak.levels.footprint() - row(rows, Row::PoolUnused) - row(rows, Row::ManagedPages);
  const int64_t excess = needed - limit;
  if (excess <= threshold::kOvershootBytes) return;

  const std::vector<HolderLine> lines =
      subject.lines(device, latecomers(book, peak, excess), ledger::is_measured);
  const bool is_known =
      !lines.empty() && (peak.levels.unexplained < excess || (lines.front().use != ledger::Use::Context &&
                                                              lines.front().bytes > peak.levels.unexplained));
  Finding finding = subject.finding("limit-overshoot", Severity::Warning, is_known ? lines.front().stack : 0);
  finding.title = fmt::format("{} went {} past the --limit of {}", subject.device_name(device),
                              format_bytes(excess), format_bytes(limit));
  finding.evidence.push_back(fmt::format("The process needed {} at {}.", format_bytes(needed),
                                         format_seconds(subject.clock.time(peak.time))));
  finding.evidence.push_back(is_known ? fmt::format("What took it past was {}.", describe(lines.front()))
                                      : "The trace does not tie the excess to one call.");
  finding.evidence.push_back(cannot_be_refused(rows));
  finding.advice = fmt::format(
      "Do not take this run as proof that the job fits: on a card of {} it would probably have failed here. "
      "Free at "
      "least {} before this point.",
      format_bytes(limit), format_bytes(excess));
  finding.cost_bytes = excess;
  finding.figures = {{"excess_bytes", excess}, {"limit_bytes", limit}, {"needed_bytes", needed}};
  found.push_back(std::move(finding));
}

}  // namespace

void find_limit_overshoots(const Subject& subject, Findings& found) {
  const std::optional<int64_t> limit = subject.size_limit();
  for (trace::DeviceId device = 1; limit && device < subject.books().size(); ++device)
    examine(subject, device, *limit, found);
}

}  // namespace vramtrace::findings
