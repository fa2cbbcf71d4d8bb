// A pool failed while much of the card was unused cache that it could neither use nor give back.
#include "core/analyses/failures/shortage.h"
#include "core/analyses/pools.h"

namespace vramtrace::analyses {
namespace {

std::string_view advice_on_stranded(const platforms::Pool& pool, const HolderLine& largest,
                                    int64_t private_pools) {
  if (largest.kind == Kind::DelayedFree) return pool.delayed_free_advice;
  if (largest.kind != Kind::PrivateCache) return pool.streams_advice;
  if (largest.noun != "graph pool") return "Delete the private pool once its blocks are freed.";
  return private_pools > 1 ? pool.graph_pools_advice
                           : "Graphs keep their intermediates for as long as they live. Capture fewer or "
                             "smaller ones, for instance by padding inputs to fewer shapes.";
}

void examine_stranded(const TracedProcess& process, const Failure& failure, Findings& found) {
  constexpr size_t kLinesShown = 3;
  const trace::DeviceId device = failure.call.device;
  const std::vector<HolderLine> lines =
      process.lines(device, stranded_cache(failure.pool, failure.call.stream, process.accounts()[device],
                                           failure.snapshot.holdings));
  int64_t stranded = 0;
  int64_t private_pools = 0;
  for (const HolderLine& line : lines) {
    stranded += line.bytes;
    private_pools += line.kind == Kind::PrivateCache ? line.partitions : 0;
  }
  const int64_t request = bounded(failure.call.bytes);
  const int64_t free = failure.capped_pool == 0 ? free_at(process, failure) : 0;
  if (stranded + free < request ||
      share(stranded, failure.snapshot.levels.footprint()) < threshold::kStrandedShareOfFootprint ||
      lines.empty())
    return;

  const HolderLine& largest = lines.front();
  Finding finding =
      process.finding("stranded-cache", severity_of(failure.fate),
                      TracedProcess::Anchor{largest.stack != 0 ? largest.stack : failure.call.stack, device,
                                            failure.call.start});
  finding.fate = failure.fate;
  finding.title = fmt::format("{} had {} of unused cache that could not serve a request for {}",
                              process.pool_name(failure.pool), format_bytes(stranded), format_bytes(request));
  finding.evidence.push_back(
      fmt::format("The request failed at {}. This could neither serve it nor go back to the driver:",
                  process.site(failure.call.stack).label));
  for (const HolderLine& line : std::span(lines).first(std::min(lines.size(), kLinesShown))) {
    if (line.bytes >= largest.bytes / 10) finding.evidence.push_back(fmt::format("  {}", describe(line)));
  }
  finding.advice = advice_on_stranded(process.pool(failure.pool), largest, private_pools);
  finding.cost_bytes = stranded;
  finding.figures = {{"request_bytes", request}, {"stranded_bytes", stranded}};
  finding.weight = kCauseOfFailure;
  found.push_back(std::move(finding));
}

void find_stranded_cache(const TracedProcess& process, Findings& found) {
  for (const Failure& failure : process.get<Failures>().all()) {
    if (failure.pool != 0 && !is_recovery(failure.fate)) examine_stranded(process, failure, found);
  }
}

}  // namespace

extern const Analysis kStrandedCache{.find = find_stranded_cache};

}  // namespace vramtrace::analyses
