#include "core/summary/view.h"

#include <cstdlib>

namespace vramtrace::summary {
namespace {

using findings::Subject;
using ledger::Mark;
using ledger::Use;

ledger::Snapshot snapshot_at(const Subject& subject, trace::DeviceId device, When when) {
  switch (when) {
    case When::Failure: return failure_on(subject, device)->snapshot;
    case When::End: return subject.books()[device].snapshot(subject.replay.end());
    case When::Time: return subject.replay.snapshots[device];
    default: return subject.books()[device].snapshot(Mark::Footprint);
  }
}

std::vector<std::pair<std::string, int64_t>> owners_of(const std::vector<HolderLine>& lines) {
  std::map<std::string, int64_t> sums;
  for (const HolderLine& line : lines) {
    if (ledger::is_requested(line.use) && !ledger::is_tensor(line.use)) sums[line.owner] += line.bytes;
  }
  std::vector<std::pair<std::string, int64_t>> owners(sums.begin(), sums.end());
  std::ranges::stable_sort(owners, std::greater{}, &std::pair<std::string, int64_t>::second);
  return owners;
}

}  // namespace

Ledger ledger_of(const Subject& subject, const ledger::Levels& levels, trace::Ticks time) {
  return {subject.clock.time(time), levels.footprint(), levels.measured, levels.estimate,
          subject.rows(levels)};
}

DeviceUse device_use(const Subject& subject, trace::DeviceId device) {
  const ledger::Book& book = subject.books()[device];
  DeviceUse use{.label = subject.device_name(device),
                .device = subject.definitions.devices[device],
                .peak_device_bytes = book.levels_at(Mark::Requested).requested(),
                .peak_tensor_bytes = book.levels_at(Mark::Tensors).tensors(),
                .live_device_bytes = book.levels().requested(),
                .peak = ledger_of(subject, book.levels_at(Mark::Footprint), book.time_of(Mark::Footprint)),
                .end = ledger_of(subject, book.levels(), subject.replay.end())};
  if (subject.capacity(device) < ledger::bounded(use.device.capacity)) use.limit = subject.capacity(device);
  for (const ledger::Curve::Point& point : subject.replay.timeline.curve(device).points) {
    if (std::abs(point.levels.unexplained) > std::abs(use.largest_unexplained))
      use.largest_unexplained = point.levels.unexplained;
  }
  return use;
}

const ledger::Failure* failure_on(const Subject& subject, trace::DeviceId device) {
  for (const ledger::Failure& failure : subject.replay.failures.all()) {
    if (failure.recovery == ledger::Recovery::None && failure.call.device == device) return &failure;
  }
  return nullptr;
}

std::optional<double> claim_to_view(const Subject& subject, trace::DeviceId device, When when, double time) {
  if (when == When::Failure) {
    const ledger::Failure* failure = failure_on(subject, device);
    if (failure == nullptr) return std::nullopt;
    return -(static_cast<double>(subject.clock.origin().wall_ns) * 1e-9 +
             subject.clock.time(failure->snapshot.time));
  }
  if (when == When::Time && time > subject.run_seconds()) return std::nullopt;
  const ledger::Book& book = subject.books()[device];
  const ledger::Levels& levels = when == When::Peak  ? book.levels_at(Mark::Footprint)
                                 : when == When::End ? book.levels()
                                                     : subject.replay.snapshots[device].levels;
  return static_cast<double>(levels.footprint());
}

View make_view(const Subject& subject, trace::DeviceId device, When when) {
  const ledger::Book& book = subject.books()[device];
  const ledger::Snapshot snapshot = snapshot_at(subject, device, when);
  View view{.when = when, .ledger = ledger_of(subject, snapshot.levels, snapshot.time)};
  view.holders = subject.lines_on_device(device, snapshot);
  view.owners = owners_of(view.holders);
  view.host_visible = subject.lines(device, snapshot.holdings,
                                    [](Use use) { return use == Use::Managed || use == Use::Pinned; });
  view.tensors_at_their_peak =
      subject.lines(device, book.snapshot(Mark::Tensors).holdings, ledger::is_tensor);
  view.live_at_end = subject.lines(device, book.snapshot(subject.replay.end()).holdings, [&](Use use) {
    return !ledger::is_measured(use) && (use != Use::Segment || subject.is_on_device(use));
  });
  if (when == When::Failure) {
    view.host = failure_on(subject, device)->evidence.host;
    view.neighbours = failure_on(subject, device)->evidence.neighbours;
  }
  for (const ledger::Curve::Point& point : subject.replay.timeline.curve(device).points) {
    view.timeline.push_back(ledger_of(subject, point.levels, point.time));
  }
  return view;
}

}  // namespace vramtrace::summary
