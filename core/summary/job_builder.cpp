#include "core/summary/job_builder.h"

#include <numeric>

#include "core/analyses/failures/failures.h"
#include "core/analyses/timeline.h"
#include "core/summary/gate_builder.h"
#include "core/summary/ranks.h"

namespace vramtrace::summary {
namespace {

constexpr size_t kMostStepsInJob = size_t{4} << 20;  // 96 MiB.
constexpr double kOutlierRatio = 1.25;

// A process counts from its first byte on the device to its last.
size_t most_at_once(const std::vector<std::vector<Step>>& staircases) {
  std::vector<std::vector<Step>> presence;
  for (const std::vector<Step>& steps : staircases) {
    const auto holds = [](const Step& step) { return step.high > 0; };
    const auto first = std::ranges::find_if(steps, holds);
    if (first == steps.end()) continue;
    presence.push_back({{first->time, 1, 1}});
    if (const auto after = std::find_if(steps.rbegin(), steps.rend(), holds).base(); after != steps.end())
      presence.back().push_back({after->time, 0, 0});
  }
  return highest_sum(presence).high;
}

std::vector<uint32_t> ranks_without_gpu(const Summary& summary) {
  std::set<std::string> traced;
  for (const Process& process : summary.processes) traced.insert(process.identity.rank);
  std::vector<uint32_t> idle;
  for (uint32_t rank = 0; rank < summary.job.ranks; ++rank) {
    if (!traced.contains(std::to_string(rank))) idle.push_back(rank);
  }
  return idle;
}

struct Footprints {
  const TracedProcess& traced;
  std::vector<Staircase> staircases;  // By device.
  Ticks first_event = UINT64_MAX;

  void on(const AfterRecord auto& /*event*/) {
    first_event = std::min(first_event, traced.now());
    for (size_t device = 1; device < staircases.size(); ++device)
      staircases[device].set(traced.now(), traced.accounts()[device].levels().own_footprint());
  }
};

}  // namespace

void JobBuilder::add(replay::ReplayedProcess& process) {
  if (run_.files.size() == 1) return process.replay_all();
  TracedProcess& traced = process.replay.process;
  const size_t devices = traced.accounts().size();
  Footprints footprints{
      traced, {devices, Staircase(kMostStepsInJob / run_.files.size() / std::max<size_t>(devices - 1, 1))}};
  traced.ledger.subscribe(footprints);
  process.replay_all();

  if (traced.clock.origin().wall_ns != 0) started_ns_ = std::min(started_ns_, traced.clock.origin().wall_ns);
  for (trace::DeviceId device = 1; device < devices; ++device) {
    add_device(traced, device, std::move(footprints.staircases[device]).finish(), footprints.first_event);
    add_peak(traced, device);
  }
  add_ending(traced);
  ++process_;
}

void JobBuilder::add_device(const TracedProcess& traced, trace::DeviceId device, std::vector<Step> steps,
                            trace::Ticks first_event) {
  const Account& account = traced.accounts()[device];
  const int64_t peak = account.levels_at(Mark::Footprint).own_footprint();
  if (peak == 0) return;
  // Of what a checkpoint stands for, only the peak is known.
  const std::vector<Point>& points = traced.get<Timeline>().points(device);
  if (account.time_of(Mark::Footprint) < first_event ||
      (!points.empty() && points.front().time < first_event))
    steps.insert(steps.begin(), {0, 0, peak});
  for (Step& step : steps) step.time = traced.clock.wall_ns(step.time);
  // A process with no recorded end may have held its memory for any time after its last event.
  if (!steps.empty() && !traced.ending.may_be_running)
    steps.push_back(
        {traced.clock.wall_ns_after(traced.run_seconds()), 0, traced.ending.time ? 0 : steps.back().high});
  steps.shrink_to_fit();

  const trace::Device& known = traced.definitions.devices[device];
  const std::string& host = traced.definitions.process.host;
  const std::string label = traced.device_name(device);
  SharedDevice& shared = devices_[{host, known.uuid.empty() ? label : known.uuid}];
  DeviceTotal& total = shared.total;
  if (total.processes.empty()) total = {host, known.uuid, label, known.capacity};
  if (total.processes.empty() || total.processes.back() != process_) total.processes.push_back(process_);
  total.estimate = total.estimate || account.levels_at(Mark::Footprint).estimate;
  shared.staircases.push_back(std::move(steps));
  shared.own_ceilings.push_back(peak + scheduling_margin(traced, device));
  // Merged steps hide the instant of a process's own peak, at which the total is at least that.
  if (peak > shared.own_peak.low)
    shared.own_peak = {traced.clock.wall_ns(account.time_of(Mark::Footprint)), peak, peak};
}

void JobBuilder::add_peak(const TracedProcess& traced, trace::DeviceId device) {
  const Account& account = traced.accounts()[device];
  const int64_t bytes = account.levels_at(Mark::Requested).requested();
  const std::string& rank = traced.definitions.process.rank;
  if (rank.empty() || bytes == 0 || bytes <= peaks_[rank].bytes) return;
  RankPeak& peak = peaks_[rank] = {process_, bytes};
  for (const HolderLine& line : traced.lines(device, account.snapshot(Mark::Footprint).holdings)) {
    if (is_allocated(line.kind)) peak.by_line[line.label] += line.bytes;
  }
}

void JobBuilder::add_ending(const TracedProcess& traced) {
  const Ending& ending = traced.ending;
  if (ending.is_clean()) return;
  const Failure* const fatal = traced.get<Failures>().decisive();
  const bool ran_out = fatal != nullptr;
  if (!ran_out && ending.by_own_job) return;
  if (!ran_out && !ending.exit_code && !ending.signal) {
    if (!ending.may_be_running) ++untimed_;
    return;
  }
  const uint64_t time =
      ran_out ? traced.clock.wall_ns(fatal->snapshot.time) : traced.clock.wall_ns_after(traced.run_seconds());
  if (time >= first_failure_ns_) return;
  first_failure_ns_ = time;
  first_failure_ = {.process = process_, .location = ran_out ? traced.site(fatal->call.stack).label : ""};
}

std::optional<Outlier> JobBuilder::outlier() const {
  if (peaks_.size() < 2) return std::nullopt;
  std::vector<const RankPeak*> order;
  order.reserve(peaks_.size());
  for (const auto& entry : peaks_) order.push_back(&entry.second);
  std::ranges::stable_sort(order, {}, &RankPeak::bytes);
  const RankPeak& highest = *order.back();
  const RankPeak& median = *order[(order.size() - 1) / 2];
  if (highest.bytes - median.bytes < threshold::kNotableBytes ||
      share(highest.bytes, median.bytes) < kOutlierRatio)
    return std::nullopt;

  Outlier found{highest.process, highest.bytes, median.bytes};
  for (const auto& [line, bytes] : highest.by_line) {
    const auto usual = median.by_line.find(line);
    const int64_t extra = bytes - (usual != median.by_line.end() ? usual->second : 0);
    if (extra <= found.extra_bytes_there) continue;
    found.location = line;
    found.extra_bytes_there = extra;
  }
  return found;
}

double JobBuilder::since_start(uint64_t wall_ns) const {
  return static_cast<double>(wall_ns - std::min(wall_ns, started_ns_)) * 1e-9;
}

void JobBuilder::finish(Summary& summary, bool has_every_rank) && {
  Job& job = summary.job;
  for (const job::Launch& launch : run_.launches)
    summary.commands.push_back({launch.exit_code, launch.signal});
  for (const Process& process : summary.processes) job.ranks = std::max(job.ranks, process.identity.ranks);
  for (Finding& finding : summary.findings) sort_ranks(finding.ranks);
  if (has_every_rank) {
    const std::vector<std::string> missing = missing_ranks(summary.processes, run_.launches);
    summary.problems.insert(summary.problems.end(), missing.begin(), missing.end());
    if (missing.empty()) job.ranks_without_gpu = ranks_without_gpu(summary);
  }
  if (summary.processes.size() < 2) return;

  for (auto& [key, shared] : devices_) {
    const Step sum = highest_sum(shared.staircases);
    const Step& surest = sum.low >= shared.own_peak.low ? sum : shared.own_peak;
    DeviceTotal& total = job.devices.emplace_back(std::move(shared.total));
    total.at_least = surest.low;
    total.at_most = std::max(sum.high, surest.low);
    std::ranges::sort(shared.own_ceilings, std::greater{});
    shared.own_ceilings.resize(most_at_once(shared.staircases));
    total.ceiling = std::accumulate(shared.own_ceilings.begin(), shared.own_ceilings.end(), int64_t{0});
    total.time = since_start(surest.time);
  }
  std::ranges::stable_sort(job.devices, std::greater{}, &DeviceTotal::at_most);
  job.outlier = outlier();
  job.first_failure = first_failure_;
  if (!job.first_failure) return;
  job.first_failure->time = since_start(first_failure_ns_);
  job.first_failure->untimed = untimed_;
}

}  // namespace vramtrace::summary
