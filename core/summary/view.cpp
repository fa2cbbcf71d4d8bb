#include "core/summary/view.h"

#include <cstdlib>

#include "core/analyses/failures/failures.h"
#include "core/analyses/largest_tensors.h"
#include "core/analyses/roles.h"
#include "core/analyses/timeline.h"

namespace vramtrace::summary {
namespace {

const Failure* failure_on(const TracedProcess& traced, trace::DeviceId device) {
  return traced.get<Failures>().worst_on(device);
}

// Within a folded stretch, a failure's post-mortem may be nearer than any point of the timeline.
Snapshot nearest_snapshot(const TracedProcess& traced, trace::DeviceId device) {
  const Ticks wanted = traced.options.snapshot_at.value_or(0);
  const Snapshot* nearest = &traced.get<Timeline>().snapshot(device);
  for (const Failure& failure : traced.get<Failures>().all()) {
    if (failure.call.device == device && !failure.snapshot.holdings.empty() &&
        distance(failure.snapshot.time, wanted) < distance(nearest->time, wanted))
      nearest = &failure.snapshot;
  }
  return *nearest;
}

std::vector<std::pair<std::string, int64_t>> owners_of(const std::vector<HolderLine>& lines) {
  std::map<std::string, int64_t> sums;
  for (const HolderLine& line : lines) {
    if (is_requested(line.kind) && !is_tensor(line.kind)) sums[line.owner] += line.bytes;
  }
  std::vector<std::pair<std::string, int64_t>> owners(sums.begin(), sums.end());
  std::ranges::stable_sort(owners, std::greater{}, &std::pair<std::string, int64_t>::second);
  return owners;
}

// A checkpoint of format 1.0 has no mark for the need, but has that of the memory in use.
Mark mark_of_need(const Account& account) {
  const auto need_at = [&account](Mark mark) {
    return account.levels_at(mark).own_footprint() - account.levels_at(mark).unused();
  };
  return std::ranges::max({Mark::Footprint, Mark::Need, Mark::Demand}, {}, need_at);
}

std::vector<LargeTensor> largest_at(const TracedProcess& traced, trace::DeviceId device, When when,
                                    Ticks time) {
  const Account& account = traced.accounts()[device];
  const Mark mark = when == When::Failure ? Mark::Failure
                    : when == When::Need  ? mark_of_need(account)
                                          : Mark::Footprint;
  if (when == When::Time || (when != When::End && account.time_of(mark) != time) || mark == Mark::Demand)
    return {};
  std::vector<LargeTensor> tensors;
  for (const auto& entry :
       traced.get<LargestTensors>().at(device, when != When::End ? std::optional(mark) : std::nullopt)) {
    const NamedStack& site = traced.site(account.holders()[entry.holder].stack);
    tensors.push_back({traced.get<Roles>().describe(device, entry.holder),
                       traced.definitions.text(entry.shape), site.id, site.label});
    tensors.back().what.tally = {entry.bytes, 1};
  }
  return tensors;
}

}  // namespace

Snapshot snapshot_at(const TracedProcess& traced, trace::DeviceId device, When when) {
  switch (when) {
    case When::Failure: return failure_on(traced, device)->snapshot;
    case When::Need: return traced.accounts()[device].snapshot(mark_of_need(traced.accounts()[device]));
    case When::End: return traced.accounts()[device].snapshot(traced.now());
    case When::Time: return nearest_snapshot(traced, device);
    default: return traced.accounts()[device].snapshot(Mark::Footprint);
  }
}

std::string device_key(const TracedProcess& traced, trace::DeviceId device) {
  return fmt::format("{}:{}", traced.vendor(device).key, traced.definitions.devices[device].ordinal);
}

Breakdown breakdown_of(const TracedProcess& traced, const Levels& levels, trace::Ticks time) {
  return {traced.clock.time(time), levels.footprint(), levels.measured, levels.estimate, levels.rows()};
}

DeviceUse device_use(const TracedProcess& traced, trace::DeviceId device) {
  const Account& account = traced.accounts()[device];
  DeviceUse use{
      .label = traced.device_name(device),
      .api = traced.vendor(device).key,
      .device = traced.definitions.devices[device],
      .peak_device_bytes = account.levels_at(Mark::Requested).requested(),
      .peak_tensor_bytes = account.levels_at(Mark::Tensors).tensors(),
      .live_device_bytes = account.levels().requested(),
      .peak = breakdown_of(traced, account.levels_at(Mark::Footprint), account.time_of(Mark::Footprint)),
      .end = breakdown_of(traced, account.levels(), traced.now())};
  if (traced.capacity(device) < bounded(use.device.capacity)) use.limit = traced.capacity(device);
  for (const Point& point : traced.get<Timeline>().points(device)) {
    if (std::abs(point.levels.unexplained) > std::abs(use.largest_unexplained))
      use.largest_unexplained = point.levels.unexplained;
  }
  return use;
}

std::optional<Relevance> relevance(const TracedProcess& traced, trace::DeviceId device, When when,
                                   double time) {
  if (when == When::Failure) {
    const Failure* const failure = failure_on(traced, device);
    if (failure == nullptr) return std::nullopt;
    const bool is_decisive = failure == traced.get<Failures>().decisive();
    return Relevance(static_cast<int>(is_decisive ? Fate::Fatal : failure->fate),
                     -static_cast<double>(traced.clock.wall_ns(failure->snapshot.time)));
  }
  if (when == When::Time && time > traced.run_seconds()) return std::nullopt;
  const Levels levels = snapshot_at(traced, device, when).levels;
  return Relevance(0, static_cast<double>(levels.footprint() - (when == When::Need ? levels.unused() : 0)));
}

View make_view(const TracedProcess& traced, trace::DeviceId device, When when) {
  const Account& account = traced.accounts()[device];
  const Snapshot snapshot = snapshot_at(traced, device, when);
  View view{.when = when, .ledger = breakdown_of(traced, snapshot.levels, snapshot.time)};
  view.holders = traced.lines(device, snapshot.holdings);
  // Without unused cache the two are one instant, which goes by its plainer name.
  if (when == When::Need && mark_of_need(account) == Mark::Footprint) view.when = When::Peak;
  view.tensors = traced.get<Roles>().groups(device, snapshot.holdings);
  view.tensor_slack = snapshot.levels.tensors();
  for (const TensorGroup& group : view.tensors) view.tensor_slack -= group.tally.bytes;
  view.largest = largest_at(traced, device, when, snapshot.time);
  view.owners = owners_of(view.holders);
  view.host_visible = traced.lines(device, snapshot.holdings, is_host_visible);
  view.imported = traced.lines(device, snapshot.holdings, [](Kind kind) { return kind == Kind::Imported; });
  view.unbacked =
      traced.lines(device, snapshot.holdings, [](Kind kind) { return kind == Kind::UnbackedTensor; });
  view.tensors_at_their_peak = traced.lines(device, account.snapshot(Mark::Tensors).holdings, is_tensor);
  view.live_at_end = traced.lines(device, account.snapshot(traced.now()).holdings, [](Kind kind) {
    return is_demand(kind) || is_tensor(kind) || is_counted_apart(kind);
  });
  if (when == When::Failure) {
    view.host = failure_on(traced, device)->evidence.host;
    view.neighbours = failure_on(traced, device)->evidence.neighbours;
  }
  for (const Point& point : traced.get<Timeline>().points(device)) {
    view.timeline.push_back(breakdown_of(traced, point.levels, point.time));
  }
  return view;
}

}  // namespace vramtrace::summary
