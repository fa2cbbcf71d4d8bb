#include "core/summary/histories.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace vramtrace::summary {
namespace {

constexpr size_t kMostDevices = 32;
constexpr size_t kFewestStacks = 64;

bool has_failure(const History& history) { return !history.calls.empty() && history.calls.front().failure; }

}  // namespace

std::string Histories::identity(const findings::Finding& finding) {
  return fmt::format("{}\n{}\n{}\n{}", finding.kind, finding.location, finding.title,
                     fmt::join(finding.evidence, "\n"));
}

std::optional<size_t> Histories::process_of(const findings::Finding& finding) const {
  const auto origin = origins_.find(identity(finding));
  return origin != origins_.end() ? std::optional(origin->second) : std::nullopt;
}

void Histories::add(const findings::Subject& subject, const Summary& so_far) {
  const size_t process = so_far.processes.size() - 1;
  for (const findings::Finding& finding : so_far.findings) origins_.try_emplace(identity(finding), process);
  const std::vector<DeviceUse>& devices = so_far.processes.back().devices;
  for (size_t device = 0; device < devices.size(); ++device) {
    History history = history_of(subject, devices[device].device.id);
    const bool is_viewed = so_far.view && so_far.view->process == process && so_far.view->device == device;
    if (history.stacks.empty() && devices[device].peak.footprint == 0 && !has_failure(history) && !is_viewed)
      continue;
    history.process = process;
    history.device = device;
    fold(history, most_stacks_);
    kept_.push_back(std::move(history));
    ++all_;
  }
  keep_most_telling(so_far);
}

void Histories::keep_most_telling(const Summary& so_far) {
  std::set<std::optional<size_t>> with_findings;
  for (const findings::Finding& finding : so_far.findings) with_findings.insert(process_of(finding));
  std::ranges::stable_sort(kept_, std::greater{}, [&](const History& history) {
    return std::tuple(
        so_far.view && so_far.view->process == history.process && so_far.view->device == history.device,
        with_findings.contains(history.process), has_failure(history),
        so_far.processes[history.process].devices[history.device].peak.footprint);
  });
  kept_.resize(std::min(kept_.size(), kMostDevices));
}

bool Histories::shrink() {
  if (most_stacks_ > kFewestStacks) {
    most_stacks_ /= 2;
    for (History& history : kept_) fold(history, most_stacks_);
    return true;
  }
  if (kept_.size() < 2) return false;
  kept_.resize(kept_.size() / 2);
  return true;
}

}  // namespace vramtrace::summary
