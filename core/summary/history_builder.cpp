#include "core/summary/history_builder.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/analyses/call_times.h"
#include "core/analyses/failures/failures.h"
#include "core/analyses/phases.h"
#include "core/analyses/roles.h"
#include "core/analyses/timeline.h"
#include "core/summary/view.h"

namespace vramtrace::summary {
namespace {

constexpr size_t kMostFailures = 64;
constexpr uint32_t kNoStack = UINT32_MAX;

// An instant that the curve must have exactly, whatever else happened in its bucket.
struct Landmark {
  Snapshot snapshot;
  std::string name;
  std::optional<size_t> call;
};

class HistoryBuilder {
 public:
  HistoryBuilder(const TracedProcess& traced, trace::DeviceId device)
      : traced_(traced),
        device_(device),
        account_(traced.accounts()[device]),
        shown_(account_.holders().size()) {}

  History build() && {
    add_holders();
    add_failures();
    add_slow_calls();
    add_peaks();
    add_instants();
    favour_landmarks();
    add_phases();
    history_.all_lines = history_.lines.size();
    history_.all_stacks = history_.stacks.size();
    history_.all_phases = history_.phases.size();
    return std::move(history_);
  }

 private:
  void add_holders() {
    std::map<std::tuple<std::string, std::string, Kind, std::string, std::string_view>, uint32_t> lines;
    for (HolderId id = 0; id < account_.holders().size(); ++id) {
      const Holder& holder = account_.holders()[id];
      const std::optional<Row> row = traits(holder.kind).row;
      const bool is_shown = row || is_counted_apart(holder.kind);
      stack_of_.push_back(is_shown ? history_.stacks.size() : kNoStack);
      if (!is_shown) continue;
      const NamedStack& site = traced_.site(holder.stack);
      const HolderLine line = traced_.line_of(holder);
      std::string_view role;
      std::string module;
      if (row == Row::Tensors && traced_.ledger.counts().roles_set != 0) {
        const auto what = traced_.get<Roles>().role_and_module(device_, id);
        role = model::name_of(what.first).title;
        module = what.second.name;
      }
      const auto [entry, added] =
          lines.try_emplace({line.label, line.owner, line.kind, line.kernel, role}, lines.size());
      if (added) history_.lines.push_back({line.label, line.owner, line.kernel, line.kind, row, role});
      history_.lines[entry->second].allocations += holder.allocations;
      history_.lines[entry->second].allocated_bytes += holder.allocated_bytes;
      history_.stacks.push_back({entry->second, frames_of(site), std::move(module)});
    }
  }

  std::vector<uint32_t> frames_of(const NamedStack& site) {
    std::vector<uint32_t> numbers;
    for (const Frame* frame : site.frames) {
      const auto [entry, added] = frames_.try_emplace(frame, frames_.size());
      if (added) history_.frames.push_back(*frame);
      numbers.push_back(entry->second);
    }
    std::ranges::reverse(numbers);
    return numbers;
  }

  void add_call(const trace::Call& call, std::string_view name, int64_t bytes, std::string_view outcome) {
    history_.calls.push_back(
        {fmt::format("{}{} {}", name, bytes != 0 ? " of " + format_bytes(bytes) : "", outcome),
         traced_.site(call.stack).label, traced_.clock.time(call.start), traced_.seconds(call.duration)});
  }

  void add_failures() {
    std::vector<const Failure*> failures;
    for (const Failure& failure : traced_.get<Failures>().all()) {
      if (failure.call.device == device_) failures.push_back(&failure);
    }
    const Failure* const worst = traced_.get<Failures>().worst_on(device_);
    std::ranges::stable_sort(failures, std::greater{}, [worst](const Failure* failure) {
      return std::pair(failure == worst, failure->fate);
    });
    history_.all_calls += failures.size();
    failures.resize(std::min(failures.size(), kMostFailures));
    for (const Failure* failure : failures) {
      if (failure->snapshot.holdings.empty() && failure->snapshot.levels.requested() != 0) continue;
      landmarks_.push_back({failure->snapshot, failure == worst ? "failure" : "", history_.calls.size()});
      add_call(failure->call,
               failure->pool != 0 ? fmt::format("A {}", traced_.block_noun(failure->pool))
                                  : traced_.function_name(failure->call.api),
               bounded(failure->call.bytes),
               fmt::format("failed{}{}", is_recovery(failure->fate) ? ", and the program recovered" : "",
                           failure->episodes > 1
                               ? fmt::format(" (the first of {} times)", format_count(failure->episodes))
                               : ""));
    }
  }

  void add_slow_calls() {
    std::vector<SlowCall> calls = traced_.get<CallTimes>().slowest();
    std::erase_if(calls, [this](const SlowCall& slow) {
      return (slow.call.device != device_ && slow.call.device != 0) ||
             traced_.seconds(slow.call.duration) < threshold::kNotableSeconds;
    });
    std::ranges::sort(calls, std::greater{}, [](const SlowCall& slow) { return slow.call.duration; });
    history_.all_calls += calls.size();
    for (const SlowCall& slow : calls) {
      add_call(slow.call, traced_.function_name(slow.call.api), slow.bytes,
               "took " + traced_.duration(slow.call.duration));
    }
  }

  void add_peaks() {
    landmarks_.push_back({account_.snapshot(Mark::Footprint), "peak"});
    if (Snapshot need = snapshot_at(traced_, device_, When::Need);
        need.levels != landmarks_.back().snapshot.levels)
      landmarks_.push_back({std::move(need), "need"});
    if (account_.levels_at(Mark::Requested).requested() != 0)
      landmarks_.push_back({account_.snapshot(Mark::Requested)});
    if (account_.levels_at(Mark::Tensors).tensors() != 0)
      landmarks_.push_back({account_.snapshot(Mark::Tensors), "tensor peak"});
    if (traced_.options.snapshot_at)
      landmarks_.push_back({snapshot_at(traced_, device_, When::Time), "time"});
    landmarks_.push_back({account_.snapshot(traced_.now()), "end"});
    std::ranges::stable_sort(landmarks_, {}, [](const Landmark& landmark) { return landmark.snapshot.time; });
  }

  // Every report takes the end before a last teardown of contexts, so the curve leaves that out too.
  std::span<const Point> points() const {
    std::span points(traced_.get<Timeline>().points(device_));
    while (!points.empty() && points.back().levels.explained() < account_.levels().explained())
      points = points.first(points.size() - 1);
    return points;
  }

  void add_instants() {
    std::vector<Tally> tallies(shown_.size());
    auto landmark = landmarks_.begin();
    for (const Point& point : points()) {
      while (landmark != landmarks_.end() && landmark->snapshot.time < point.time) add_landmark(*landmark++);
      for (const auto& [holder, tally] : point.changes) tallies[holder] = tally;
      add_instant(point.levels, point.time, tallies);
    }
    while (landmark != landmarks_.end()) add_landmark(*landmark++);
  }

  void add_landmark(const Landmark& landmark) {
    std::vector<Tally> tallies(shown_.size());
    for (const auto& [holder, tally] : landmark.snapshot.holdings) tallies[holder] = tally;
    add_instant(landmark.snapshot.levels, landmark.snapshot.time, tallies);
    if (!landmark.name.empty()) history_.instants.back().names.push_back(landmark.name);
    if (landmark.call) history_.calls[*landmark.call].failure = history_.instants.size() - 1;
  }

  void add_instant(const Levels& levels, trace::Ticks time, const std::vector<Tally>& tallies) {
    History::Instant instant{breakdown_of(traced_, levels, time)};
    for (HolderId holder = 0; holder < tallies.size(); ++holder) {
      const Tally change{tallies[holder].bytes - shown_[holder].bytes,
                         tallies[holder].count - shown_[holder].count};
      if (stack_of_[holder] == kNoStack || (change.bytes == 0 && change.count == 0)) continue;
      instant.changes.push_back({stack_of_[holder], change});
      double& weight = history_.stacks[stack_of_[holder]].weight;
      weight = std::max(weight, static_cast<double>(tallies[holder].bytes));
    }
    shown_ = tallies;
    const bool repeats = !history_.instants.empty() && instant.changes.empty() &&
                         instant.ledger.time == history_.instants.back().ledger.time &&
                         instant.ledger.rows == history_.instants.back().ledger.rows;
    if (!repeats) history_.instants.push_back(std::move(instant));
  }

  // A stack weighs the most that it held, and more if it was live where readers will look.
  void favour_landmarks() {
    constexpr double kFavour = 4;
    for (const Landmark& landmark : landmarks_) {
      for (const auto& [holder, tally] : landmark.snapshot.holdings) {
        if (stack_of_[holder] != kNoStack)
          history_.stacks[stack_of_[holder]].weight += kFavour * static_cast<double>(tally.bytes);
      }
    }
  }

  void add_phases() {
    std::vector<std::pair<trace::Ticks, trace::StringId>> by_time;
    for (const auto& [name, totals] : traced_.get<Phases>().by_name())
      by_time.emplace_back(totals.time, name);
    std::ranges::sort(by_time, std::greater{});
    for (const auto& [time, name] : by_time) {
      const PhaseTotals& totals = traced_.get<Phases>().by_name().at(name);
      History::PhaseSpans& phase =
          history_.phases.emplace_back(History::PhaseSpans{traced_.definitions.text(name), totals.joined});
      for (const Span& span : totals.spans)
        phase.spans.emplace_back(traced_.clock.time(span.began), traced_.clock.time(span.ended));
    }
  }

  const TracedProcess& traced_;
  trace::DeviceId device_;
  const Account& account_;
  History history_;
  std::vector<uint32_t> stack_of_;  // By holder.
  std::vector<Tally> shown_;        // By holder, at the last instant.
  std::unordered_map<const Frame*, uint32_t> frames_;
  std::vector<Landmark> landmarks_;
};

bool has_failure(const History& history) { return !history.calls.empty() && history.calls.front().failure; }

bool is_viewed(const Summary& summary, const History& history) {
  return summary.view && summary.view->process == history.process && summary.view->device == history.device;
}

void keep_most_telling(std::vector<History>& kept, const Summary& so_far) {
  constexpr size_t kMostDevices = 32;
  std::set<size_t> with_findings;
  for (const Finding& finding : so_far.findings) with_findings.insert(finding.process);
  std::ranges::stable_sort(kept, std::greater{}, [&](const History& history) {
    return std::tuple(is_viewed(so_far, history), with_findings.contains(history.process),
                      has_failure(history),
                      so_far.processes[history.process].devices[history.device].peak.footprint);
  });
  kept.resize(std::min(kept.size(), kMostDevices));
}

}  // namespace

void add_histories(Histories& histories, const TracedProcess& traced, const Summary& so_far) {
  const std::vector<DeviceUse>& devices = so_far.processes.back().devices;
  for (size_t device = 0; device < devices.size(); ++device) {
    History history = HistoryBuilder(traced, devices[device].device.id).build();
    history.process = so_far.processes.size() - 1;
    history.device = device;
    if (history.stacks.empty() && devices[device].peak.footprint == 0 && !has_failure(history) &&
        !is_viewed(so_far, history))
      continue;
    trim(history, histories.most_stacks);
    histories.kept.push_back(std::move(history));
    ++histories.all;
  }
  keep_most_telling(histories.kept, so_far);
}

}  // namespace vramtrace::summary
