// A peak that is far above the usual level, and brief.
#include <set>

#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

using ledger::Mark;
using trace::Ticks;

constexpr size_t kSitesShown = 3;

// Time with nothing allocated does not count: bin 0 holds it.
Ticks time_from(const ledger::Curve& curve, size_t first_bin) {
  Ticks time = 0;
  for (size_t bin = std::max<size_t>(first_bin, 1); bin < curve.dwell.size(); ++bin)
    time += curve.dwell[bin].time;
  return time;
}

int64_t median_level(const ledger::Curve& curve) {
  const Ticks half = time_from(curve, 0) / 2;
  Ticks below = 0;
  for (size_t bin = 1; bin < curve.dwell.size(); ++bin) {
    if ((below += curve.dwell[bin].time) > half) return curve.dwell[bin].level;
  }
  return 0;
}

int64_t peak_without(const Subject& subject, trace::DeviceId device,
                     const std::set<std::string_view>& labels) {
  const std::vector<ledger::Holder>& holders = subject.books()[device].holders();
  std::vector<int64_t> bytes(holders.size());
  int64_t left_out = 0;
  int64_t peak = 0;
  for (const ledger::Curve::Point& point : subject.replay.timeline.curve(device).points) {
    for (const auto& [id, tally] : point.changes) {
      if (ledger::is_demand(holders[id].use) && labels.contains(subject.sites.of(holders[id].stack).label)) {
        left_out += tally.bytes - std::exchange(bytes[id], tally.bytes);
      }
    }
    peak = std::max(peak, point.levels.demand() - left_out);
  }
  return peak;
}

void find_spike(const Subject& subject, trace::DeviceId device, Findings& found) {
  const ledger::Book& book = subject.books()[device];
  const ledger::Curve& curve = subject.replay.timeline.curve(device);
  const int64_t peak = book.levels_at(Mark::Demand).demand();
  const int64_t usual = median_level(curve);
  const Ticks active = time_from(curve, 0);
  const Ticks high = time_from(curve, ledger::log_bin((peak + usual) / 2));
  if (peak - usual < threshold::kNotableBytes || share(peak, usual) < threshold::kSpikeRatio ||
      share(high, active) > threshold::kSpikeShareOfTime)
    return;

  // What is still held at the end, or freed only with all the rest, is a ramp and not a spike.
  std::vector<ledger::Holding> brief = book.snapshot(Mark::Demand).holdings;
  std::erase_if(brief, [&](const ledger::Holding& holding) {
    const ledger::Holder& holder = book.holders()[holding.holder];
    return holder.live.bytes > holding.tally.bytes / 2 ||
           share(holder.held, active) > threshold::kSpikeShareOfTime * 2;
  });
  std::vector<HolderLine> makers = subject.lines(device, brief, ledger::is_demand);
  makers.resize(std::min(makers.size(), kSitesShown));
  std::erase_if(makers, [&](const HolderLine& line) { return line.bytes < (peak - usual) / 10; });
  int64_t height = 0;
  std::set<std::string_view> labels;
  for (const HolderLine& line : makers) {
    height += line.bytes;
    labels.insert(line.label);
  }
  if (height < (peak - usual) / 2) return;

  const int64_t without = std::max(peak - height, peak_without(subject, device, labels));
  const bool crowds_the_card =
      share(peak - without, subject.capacity(device)) >= threshold::kWarningShareOfCard;
  Finding finding =
      subject.finding("spike", crowds_the_card ? Severity::Warning : Severity::Note, makers.front().stack);
  finding.title = fmt::format("memory in use on {} jumps to {} from a usual {}", subject.device_name(device),
                              format_bytes(peak), format_bytes(usual));
  finding.evidence.push_back(
      fmt::format("It peaked at {}, and was high for {} in all, {} of the time. It was made by:",
                  format_seconds(subject.clock.time(book.time_of(Mark::Demand))), subject.duration(high),
                  format_percent(share(high, active))));
  for (const HolderLine& line : makers) finding.evidence.push_back(fmt::format("  {}", describe(line)));
  finding.evidence.push_back(fmt::format("Without that, the peak would be about {}.", format_bytes(without)));
  finding.advice =
      "This brief need decides what card the job takes. Split it up, cap it, or free other memory before it.";
  finding.cost_bytes = peak - without;
  finding.figures = {{"peak_bytes", peak},
                     {"usual_bytes", usual},
                     {"peak_without_bytes", without},
                     {"seconds", subject.seconds(high)}};
  found.push_back(std::move(finding));
}

}  // namespace

void find_spikes(const Subject& subject, Findings& found) {
  for (trace::DeviceId device = 0; device < subject.books().size(); ++device)
    find_spike(subject, device, found);
}

}  // namespace vramtrace::findings
