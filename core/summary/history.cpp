#include "core/summary/history.h"

#include <algorithm>
#include <unordered_map>

#include "core/findings/thresholds.h"
#include "core/summary/view.h"

namespace vramtrace::summary {
namespace {

using findings::Subject;
using ledger::Mark;
using ledger::Tally;
using ledger::Use;

constexpr size_t kMostFailures = 64;
constexpr uint32_t kNoStack = UINT32_MAX;

// Asks the ledger where one byte of this use would go.
std::optional<ledger::Row> row_of(const Subject& subject, Use use) {
  if (!subject.is_on_device(use)) return std::nullopt;
  ledger::Levels levels;
  levels[use] = 1;
  const ledger::Rows rows = subject.rows(levels);
  return static_cast<ledger::Row>(std::ranges::find(rows, 1) - rows.begin());
}

// An instant that the curve must have exactly, whatever else happened in its bucket.
struct Landmark {
  ledger::Snapshot snapshot;
  std::string name;
  std::optional<size_t> call;
};

class Builder {
 public:
  Builder(const Subject& subject, trace::DeviceId device)
      : subject_(subject), device_(device), book_(subject.books()[device]), shown_(book_.holders().size()) {}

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
    std::map<std::tuple<std::string_view, std::string_view, Use, trace::StringId>, uint32_t> lines;
    for (const ledger::Holder& holder : book_.holders()) {
      const std::optional<ledger::Row> row = row_of(subject_, holder.use);
      const bool is_shown = row || holder.use == Use::Managed || holder.use == Use::Pinned;
      stack_of_.push_back(is_shown ? history_.stacks.size() : kNoStack);
      if (!is_shown) continue;
      const symbols::Site& site = subject_.sites.of(holder.stack);
      const auto [entry, added] =
          lines.try_emplace({site.label, site.owner, holder.use, holder.kernel}, lines.size());
      if (added)
        history_.lines.push_back(
            {site.label, site.owner, subject_.kernel_name(holder.kernel), holder.use, row});
      history_.lines[entry->second].allocations += holder.allocations;
      history_.lines[entry->second].allocated_bytes += holder.allocated_bytes;
      history_.stacks.push_back({entry->second, frames_of(site)});
    }
  }

  std::vector<uint32_t> frames_of(const symbols::Site& site) {
    std::vector<uint32_t> numbers;
    for (const symbols::Frame* frame : site.frames) {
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
         subject_.sites.of(call.stack).label, subject_.clock.time(call.start),
         subject_.seconds(call.duration)});
  }

  void add_failures() {
    std::vector<const ledger::Failure*> failures;
    for (const ledger::Failure& failure : subject_.replay.failures.all()) {
      if (failure.call.device == device_) failures.push_back(&failure);
    }
    std::ranges::stable_sort(failures, {}, &ledger::Failure::recovery);
    history_.all_calls += failures.size();
    failures.resize(std::min(failures.size(), kMostFailures));
    for (const ledger::Failure* failure : failures) {
      const bool is_the_failure = failure == failure_on(subject_, device_);
      landmarks_.push_back({failure->snapshot, is_the_failure ? "failure" : "", history_.calls.size()});
      add_call(failure->call, failure->is_tensor ? "A tensor" : subject_.function_name(failure->call.api),
               ledger::bounded(failure->call.bytes),
               fmt::format("failed{}{}",
                           failure->recovery != ledger::Recovery::None ? ", and the program recovered" : "",
                           failure->episodes > 1
                               ? fmt::format(" (the first of {} times)", format_count(failure->episodes))
                               : ""));
    }
  }

  void add_slow_calls() {
    std::vector<ledger::SlowCall> calls = subject_.replay.calls.slowest();
    std::erase_if(calls, [this](const ledger::SlowCall& slow) {
      return (slow.call.device != device_ && slow.call.device != 0) ||
             subject_.seconds(slow.call.duration) < findings::threshold::kNotableSeconds;
    });
    std::ranges::sort(calls, std::greater{}, [](const ledger::SlowCall& slow) { return slow.call.duration; });
    history_.all_calls += calls.size();
    for (const ledger::SlowCall& slow : calls) {
      add_call(slow.call, subject_.function_name(slow.call.api), slow.bytes,
               "took " + subject_.duration(slow.call.duration));
    }
  }

  void add_peaks() {
    landmarks_.push_back({book_.snapshot(Mark::Footprint), "peak"});
    if (book_.levels_at(Mark::Requested).requested() != 0)
      landmarks_.push_back({book_.snapshot(Mark::Requested)});
    if (book_.levels_at(Mark::Tensors).tensors() != 0)
      landmarks_.push_back({book_.snapshot(Mark::Tensors), "tensor peak"});
    if (!subject_.replay.snapshots.empty())
      landmarks_.push_back({subject_.replay.snapshots[device_], "time"});
    landmarks_.push_back({book_.snapshot(subject_.replay.end()), "end"});
    std::ranges::stable_sort(landmarks_, {}, [](const Landmark& landmark) { return landmark.snapshot.time; });
  }

  // Every report takes the end before a last teardown of contexts, so the curve leaves that out too.
  std::span<const ledger::Curve::Point> points() const {
    std::span points(subject_.replay.timeline.curve(device_).points);
    while (!points.empty() && points.back().levels.explained() < book_.levels().explained())
      points = points.first(points.size() - 1);
    return points;
  }

  void add_instants() {
    std::vector<Tally> tallies(shown_.size());
    auto landmark = landmarks_.begin();
    for (const ledger::Curve::Point& point : points()) {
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

  void add_instant(const ledger::Levels& levels, trace::Ticks time, const std::vector<Tally>& tallies) {
    History::Instant instant{ledger_of(subject_, levels, time)};
    for (ledger::HolderId holder = 0; holder < tallies.size(); ++holder) {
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
    for (const auto& [name, totals] : subject_.replay.phases.by_name())
      by_time.emplace_back(totals.time, name);
    std::ranges::sort(by_time, std::greater{});
    for (const auto& [time, name] : by_time) {
      const ledger::PhaseTotals& totals = subject_.replay.phases.by_name().at(name);
      History::PhaseSpans& phase =
          history_.phases.emplace_back(History::PhaseSpans{subject_.definitions.text(name), totals.joined});
      for (const ledger::Span& span : totals.spans)
        phase.spans.emplace_back(subject_.clock.time(span.began), subject_.clock.time(span.ended));
    }
  }

  const Subject& subject_;
  trace::DeviceId device_;
  const ledger::Book& book_;
  History history_;
  std::vector<uint32_t> stack_of_;  // By holder.
  std::vector<Tally> shown_;        // By holder, at the last instant.
  std::unordered_map<const symbols::Frame*, uint32_t> frames_;
  std::vector<Landmark> landmarks_;
};

}  // namespace

History history_of(const Subject& subject, trace::DeviceId device) {
  return Builder(subject, device).build();
}

}  // namespace vramtrace::summary
