// A line whose memory only rises, for as long as the program iterates.
#include "core/findings/findings.h"
#include "core/findings/thresholds.h"

namespace vramtrace::findings {
namespace {

using ledger::Use;
using Stretch = ledger::Floors::Stretch;

bool can_leak(Use use) { return ledger::is_demand(use) || use == Use::Managed || use == Use::Pinned; }

bool rises_steadily(const std::vector<int64_t>& floors) {
  // A leak may come less often than once a stretch, but never falls back, and goes on to the end.
  size_t rises = 0;
  for (size_t index = 1; index < floors.size(); ++index) {
    if (floors[index] < floors[index - 1] - (floors.back() - floors.front()) / 20) return false;
    rises += floors[index] > floors[index - 1] ? 1 : 0;
  }
  const size_t quarter = floors.size() / 4;
  for (size_t end = floors.size() - 1; end >= quarter; end -= quarter) {
    if (floors[end] <= floors[end - quarter]) return false;
  }
  return rises >= threshold::kGrowthRises && floors.back() - floors.front() >= threshold::kGrowthBytes;
}

void report(const Subject& subject, trace::DeviceId device, const ledger::Holder& holder,
            const std::vector<int64_t>& floors, double seconds, Findings& found) {
  const int64_t rise = floors.back() - floors.front();
  const double rate = share(rise, seconds);
  const bool on_device = ledger::is_demand(holder.use);
  const int64_t room =
      subject.capacity(device) - subject.books()[device].levels_at(ledger::Mark::Footprint).footprint();
  const double until_full = share(std::max<int64_t>(room, 0), rate);
  const bool ran_out = std::ranges::any_of(subject.replay.failures.all(), [](const ledger::Failure& failure) {
    return failure.recovery == ledger::Recovery::None;
  });

  Finding finding = subject.finding(
      "growth", rise >= threshold::kNotableBytes ? Severity::Warning : Severity::Note, holder.stack);
  finding.title = fmt::format("{} held by this line keeps growing, by {} a second",
                              on_device                   ? "memory"
                              : holder.use == Use::Pinned ? "pinned memory"
                                                          : "managed memory",
                              format_bytes(rate));
  finding.evidence.push_back(fmt::format("Its floor rose from {} to {} in {}, and never fell back.",
                                         format_bytes(floors.front()), format_bytes(floors.back()),
                                         format_seconds(seconds)));
  if (on_device && !ran_out && subject.capacity(device) != 0) {
    finding.evidence.push_back(fmt::format("At that rate {} is full after another {}.",
                                           subject.device_name(device), format_seconds(until_full)));
    finding.figures["seconds_until_full"] = until_full;
  }
  finding.advice = ledger::is_tensor(holder.use) ? "Find what keeps these tensors: often a list or a running "
                                                   "sum that should hold .item() or .detach().cpu() instead."
                                                 : "Free this memory in each iteration, or allocate it once.";
  finding.cost_bytes = rise;
  finding.figures["bytes_per_second"] = rate;
  found.push_back(std::move(finding));
}

}  // namespace

void find_growth(const Subject& subject, Findings& found) {
  const std::vector<Stretch>& all = subject.replay.patterns.floors.stretches();
  if (all.size() < threshold::kGrowthStretches) return;
  // The first quarter is left to warming up.
  const std::span<const Stretch> stretches = std::span(all).subspan(all.size() / 4);
  const double seconds = subject.seconds(stretches.back().began - stretches.front().began);
  const double afterwards = subject.seconds(subject.replay.end() - stretches.back().began);
  // Filling a list of buffers is not iterating.
  const bool iterates =
      std::ranges::count(stretches, true, &Stretch::has_other_work) * 2 > std::ssize(stretches) ||
      seconds >= threshold::kGrowthSecondsAlone;
  if (!iterates) return;
  // Nor is loading a model that then runs for longer. Running PyTorch makes tensors, so there it shows
  // anyway.
  if (subject.replay.ledger.counts().tensors == 0 && afterwards > std::max(seconds, threshold::kExitSeconds))
    return;

  for (trace::DeviceId device = 0; device < subject.books().size(); ++device) {
    const std::vector<ledger::Holder>& holders = subject.books()[device].holders();
    std::map<std::pair<uint32_t, Use>, std::pair<const ledger::Holder*, std::vector<int64_t>>> by_place;
    int64_t net_rise = 0;
    for (ledger::HolderId id = 0; id < holders.size(); ++id) {
      if (!can_leak(holders[id].use)) continue;
      net_rise += stretches.back().floor(device, id) - stretches.front().floor(device, id);
      auto& [holder, floors] = by_place[{subject.place(holders[id].stack), holders[id].use}];
      if (holder == nullptr) holder = &holders[id];
      floors.resize(stretches.size());
      for (size_t index = 0; index < floors.size(); ++index)
        floors[index] += stretches[index].floor(device, id);
    }
    for (const auto& [place, line] : by_place) {
      const auto& [holder, floors] = line;
      if (rises_steadily(floors) && net_rise > (floors.back() - floors.front()) / 2)
        report(subject, device, *holder, floors, seconds, found);
    }
  }
}

}  // namespace vramtrace::findings
