// Turns a checkpoint of format 1.0 into sections of version 1.
//
// That format is one tree of lists. A part that a section still lays out alike is read as today's type, since
// members are only appended, or is passed through as numbers. Any other is a `List` of its members' types.
#include "core/analyses/failures/failures.h"
#include "core/analyses/gate_levels/gate_levels.h"
#include "core/analyses/startups.h"
#include "core/analyses/timeline.h"
#include "core/replay/checkpoint.h"
#include "core/trace/format_1_0.h"

namespace vramtrace::replay {
namespace {

using namespace analyses;  // NOLINT(google-build-using-namespace): this file is all about its types.
using trace::Archive;

template <class... Members>
struct List {
  std::tuple<Members...> values;

  void transfer(Archive& archive) {
    std::apply([&](auto&... members) { archive.list(members...); }, values);
  }
};

template <class... Members>
List<Members...> list_of(Members... members) {
  return {{std::move(members)...}};
}

using N = uint64_t;
using Numbers = std::vector<N>;  // A list whose members are all numbers.

// The ledger

using OldHolder = List<trace::StackId, Kind, uint64_t, trace::StringId, Tally, uint64_t, uint64_t, uint64_t,
                       uint64_t, int64_t, Ticks, Ticks, Ticks, Ticks, Ticks, uint64_t, int64_t,
                       trace::StackId, std::array<Tally, kMarks>, trace::StringId, uint64_t>;
using OldPeak = List<std::tuple<int64_t, int64_t, int64_t>, N, Ticks, Levels>;
template <class AnyHolder>
using AccountOf = List<Levels, N, Ticks, N, Heights, std::vector<AnyHolder>, std::vector<OldPeak>>;

// Handles and mappings share physical memory, which is written in full where it first comes up.
using Physicals = std::map<uint64_t, LedgerState::Physical>;
struct SharedPhysical {
  Physicals* all = nullptr;
  uint64_t number = 0;

  void transfer(Archive& archive) {
    archive.list(number);
    archive.require(number <= all->size());
    if (number == all->size()) archive.transfer((*all)[number]);
  }
};

// A map whose every entry is read into a copy of `blank`.
template <class Value>
struct MapFrom {
  Value blank;
  std::map<N, Value> entries;

  void transfer(Archive& archive) {
    N count = 0;
    archive.transfer(count);
    for (N key = 0; count != 0; --count) {
      archive.transfer(key);
      archive.transfer(entries[key] = blank);
    }
  }
};

// There was an account for each thread, for the gate. Only its tests are still of use.
constexpr size_t kMeasures = 3;
constexpr size_t kInUse = 2;  // Tests go by this measure.
using ThreadPeak = List<int64_t, int64_t, N, std::map<HolderId, int64_t>>;
using Share = List<int64_t, N, std::array<int64_t, kMeasures>, Kind>;
using ThreadAccount = List<N, N, std::array<List<int64_t, int64_t, N>, kMeasures>, std::map<HolderId, Share>>;
using ThreadAccounts =
    List<std::map<N, ThreadAccount>, N, N, std::map<N, std::array<List<ThreadPeak, N>, kMeasures>>>;
using Test = List<trace::Phase, trace::DeviceId, ThreadPeak, N, std::set<trace::StackId>>;
using Thread = List<std::optional<N>, N, std::map<std::tuple<N, N, N>, N>>;
using Answers = std::map<trace::StackId, bool>;
using ThreadPeaks = List<std::map<N, Thread>, N, N, ThreadAccounts, std::optional<ThreadAccounts>,
                         std::vector<Test>, Answers, Answers>;

using OldLedger =
    List<List<std::vector<AccountOf<OldHolder>>>, Ticks, N, Counts, N, N, std::array<LiveSet, 4>,
         std::map<N, N>, MapFrom<SharedPhysical>, MapFrom<List<N, SharedPhysical>>, std::map<N, Numbers>,
         std::vector<Numbers>, std::map<N, LedgerState::Teardown>, ThreadPeaks>;

// The rest

using Curve = List<std::vector<Point>, std::vector<Numbers>, N, Ticks>;
using OldPhases = List<std::map<N, Numbers>, std::vector<List<N, Numbers>>,
                       std::map<N, List<N, N, N, Numbers, std::vector<Numbers>, N>>>;
using Granted = List<trace::Call, trace::Memory>;
using JournalRun = List<uint32_t, std::vector<std::variant<Failure, Granted, Tally>>, N, N, N>;
using Journal = List<std::map<N, JournalRun>, std::vector<JournalRun>, std::map<N, N>>;
using Calls =
    List<std::vector<std::optional<List<N, N, N, N, Numbers>>>, std::vector<List<Numbers, N, N, N, N>>>;
using Plans = List<std::map<N, Numbers>, std::multimap<N, N>, std::vector<List<Numbers, N, N, N, N, N, N>>>;

using ByHolder = std::vector<std::vector<int64_t>>;
using Stretch = List<Ticks, N, ByHolder>;
using Floors = List<std::vector<Stretch>, Ticks, N, N, N>;
using Fragmentation = List<Numbers, N, std::optional<N>, N, std::vector<Holding>, N>;
using Uses = List<N, N, N, Numbers>;
using Managed =
    List<std::map<N, List<N, N, std::optional<Numbers>, std::optional<Numbers>, N, N, std::optional<N>, N>>,
         std::map<N, List<Uses, N, N, Uses, Numbers, N>>>;
using PoolCycles = List<std::map<N, N>, Numbers, std::map<N, Numbers>>;
using PressureKey = std::tuple<N, N, N>;
using Pressure =
    List<Numbers, N, std::map<PressureKey, std::vector<Numbers>>, std::optional<PressureKey>, N, N>;
using SlowFrees = List<N, std::map<N, List<N, N, Numbers, N, N, N, N, N>>>;
using Patterns = List<Floors, List<std::vector<Fragmentation>>, Managed, PoolCycles, Pressure, SlowFrees,
                      std::vector<Startup>, Ticks, Numbers>;

using OldCheckpoint = List<Ticks, N, OldLedger, List<std::vector<Curve>, Ticks>, OldPhases, Journal,
                           std::map<uint32_t, Evidence>, Calls, Plans, Patterns, N, N,
                           std::optional<trace::HostReading>, std::vector<Event>>;

template <size_t Index, class... Members>
auto& at(List<Members...>& list) {
  return std::get<Index>(list.values);
}

// The journal has every call to the driver that lacked memory, or else counts it as dropped.
uint64_t memory_failures_in(Journal& journal) {
  auto& [open, closed, dropped] = journal.values;
  uint64_t count = 0;
  const auto count_in = [&count](JournalRun& run) {
    for (const auto& step : at<1>(run)) {
      const auto* const failure = std::get_if<Failure>(&step);
      count += failure != nullptr && failure->pool == 0 && !failure->plan ? 1 : 0;
    }
  };
  for (auto& [thread, run] : open) count_in(run);
  std::ranges::for_each(closed, count_in);
  for (const auto& [stack, more] : dropped) count += more;
  return count;
}

class Upgrade {
 public:
  Upgrade(std::span<const uint8_t> bytes, const trace::Definitions& definitions)
      : pool_(trace::format_1_0::only_pool(definitions)) {
    at<8>(at<2>(old_)).blank.all = at<1>(at<9>(at<2>(old_)).blank).all = &physicals_;
    Archive(bytes, definitions.limits()).transfer(old_);
    has_tensors_ = at<3>(at<2>(old_)).tensors != 0;
    only_device_ = definitions.devices.size() == 2 ? 1 : 0;
  }

  Sections sections() {
    auto& [now, thread, old_ledger, timeline, phases, journal, evidence, calls, plans, patterns, failures,
           refusals, last_host, waiting] = old_.values;
    Counts& counts = at<3>(old_ledger);
    counts.failures = failures;
    counts.invalid_requests = failures - std::min(failures, memory_failures_in(journal));
    counts.refusals = refusals;
    add_ledger(old_ledger);
    add_gate_levels(at<13>(old_ledger));
    add_timeline(timeline);
    add_patterns(patterns);
    add("startups 1", list_of(at<6>(patterns), at<7>(patterns), last_host));
    add("phases 1", phases);
    std::vector<List<Numbers, N, N, N>> slowest;
    for (auto& slow : at<1>(calls))
      slowest.push_back(list_of(at<0>(slow), at<2>(slow), at<3>(slow), at<4>(slow)));
    add("calls 1", list_of(at<0>(calls), slowest));
    add("fft-plans 1", plans);
    add("failures 1", List<>());
    if (pool_ == 0) add("pools 1", List<>());
    for (Event& event : waiting) {
      if (auto* const call = std::get_if<trace::Acquire>(&event.record)) call->pool = pool_;
      if (auto* const call = std::get_if<trace::Release>(&event.record)) call->pool = pool_;
    }
    add(kWaitingTag, waiting);
    return std::move(sections_);
  }

  // That version folded without names, and so kept failures as they had happened.
  void replay_journal(const TracedProcess& process) {
    auto& [open, closed, dropped] = at<5>(old_).values;
    Failures& failures = process.get<Failures>();
    for (JournalRun& run : closed) {
      replay_run(process, run);
      failures.end(at<0>(run));
    }
    for (auto& [thread, run] : open) replay_run(process, run);
    uint64_t left_out = 0;
    for (const auto& [stack, count] : dropped) left_out += count;
    failures.restore(std::move(at<6>(old_)), left_out);
  }

 private:
  void add(const char* tag, auto state) {
    Archive archive;
    archive.transfer(state);
    sections_[tag] = std::move(archive).written();
  }

  // That version knew a segment by the library that took it, also where no block ever lay in one.
  void upgrade(Levels& levels) const {
    if (!has_tensors_) levels[Kind::Allocation] += std::exchange(levels[Kind::Segment], 0);
  }

  Holder upgrade(OldHolder& old, trace::DeviceId device, HolderId id) {
    auto& [stack, kind, context, kernel, live, epoch, allocations, frees, allocated_bytes, largest,
           allocating, freeing, waiting, held_since, held, spells, floor, freed_by, at_marks, api,
           local_per_thread] = old.values;
    if (kind == Kind::Segment && !has_tensors_) kind = Kind::Allocation;
    floors_[device].push_back(floor);
    if (waiting != 0 || freed_by != 0) slow_frees_[{device, id}] = {waiting, freed_by};
    // It lacks the holder's highest level, so an upper bound stands in.
    return {stack,
            kind,
            context,
            kernel,
            is_tensor(kind) ? pool_ : 0,
            kind == Kind::Segment ? pool_ : 0,
            trace::Role::Other,
            live,
            bounded(allocated_bytes),
            epoch,
            allocations,
            frees,
            allocated_bytes,
            largest,
            allocating,
            freeing,
            held_since,
            held,
            spells,
            at_marks,
            api,
            local_per_thread};
  }

  void add_ledger(OldLedger& old) {
    auto& [old_accounts, now, thread, counts, managed, pinned, live, pages, old_handles, old_mappings,
           not_resident, brackets, teardowns, thread_peaks] = old.values;
    std::vector<AccountOf<Holder>> accounts;
    for (trace::DeviceId device = 0; AccountOf<OldHolder> & account : at<0>(old_accounts)) {
      auto& [levels, rising, risen_at, epoch, heights, old_holders, marks] = account.values;
      floors_.emplace_back();
      reserves_[device] = levels.pool_reserve;
      upgrade(levels);
      for (OldPeak& peak : marks) upgrade(at<3>(peak));
      std::vector<Holder> holders;
      for (HolderId id = 0; OldHolder & holder : old_holders)
        holders.push_back(upgrade(holder, device, id++));
      accounts.push_back(list_of(levels, rising, risen_at, epoch, heights, std::move(holders), marks));
      ++device;
    }
    std::map<N, N> handles;
    for (const auto& [handle, physical] : old_handles.entries) handles[handle] = physical.number;
    std::map<N, LedgerState::Mapping> mappings;
    for (auto& [address, mapping] : old_mappings.entries)
      mappings[address] = {at<0>(mapping), at<1>(mapping).number};
    for (auto& [device, teardown] : teardowns) upgrade(teardown.before);
    auto& [addresses, blocks, objects, registrations] = live;
    std::map<N, N> failing_threads;
    for (auto& [failing, run] : at<0>(at<5>(old_))) {
      if (!at<1>(run).empty() && !std::holds_alternative<Granted>(at<1>(run).back()))
        failing_threads[failing] = 0;
    }
    const std::map<N, N> none;
    std::vector<LiveSet> by_pool(pool_ + 1);
    by_pool[pool_] = std::move(blocks);
    add(kLedgerTag, list_of(std::move(accounts), now, thread, counts, managed, pinned, std::move(addresses),
                            objects, registrations, std::move(by_pool), pages, physicals_, handles, mappings,
                            not_resident, brackets, teardowns, none, none, failing_threads));
  }

  void add_timeline(List<std::vector<Curve>, Ticks>& timeline) {
    std::vector<std::vector<Point>> curves;
    std::vector<List<std::vector<Numbers>, Ticks>> dwelling;
    for (Curve& curve : at<0>(timeline)) {
      auto& [points, dwell, demand, since] = curve.values;
      for (Point& point : points) upgrade(point.levels);
      curves.push_back(std::move(points));
      dwelling.push_back(list_of(dwell, since));
    }
    add("timeline 1", list_of(std::move(curves), at<1>(timeline)));
    add("spike 1", dwelling);
  }

  void add_patterns(Patterns& patterns) {
    auto& [floors, fragments, managed, pool_cycles, pressure, slow_frees, startups, starting, launched_on] =
        patterns.values;
    auto& [stretches, began, has_other_work, allocations, length] = floors.values;
    add("growth 1", list_of(stretches, list_of(began, has_other_work, floors_), allocations, length));
    for (Fragmentation& found : at<0>(fragments)) at<5>(found) = pool_;
    add("fragmentation 1", at<0>(fragments));
    for (auto& [address, range] : at<0>(managed)) at<7>(range) = only_device_;
    for (auto& [stack, habits] : at<1>(managed)) at<5>(habits) = only_device_;
    add("managed 1", managed);
    auto& [given_up, regrown, regrowths] = pool_cycles.values;
    for (auto& [stack, regrowth] : regrowths) regrowth.insert(regrowth.end(), {only_device_, at<0>(old_)});
    add("pool-regrowth 1", list_of(given_up, regrown, regrowths, reserves_));
    add("pressure-slowdown 1", pressure);
    add("idle-context 1", launched_on);

    std::map<N, List<N, N, Numbers>> waits;
    std::map<N, Numbers> flushes;
    for (auto& [stack, totals] : at<1>(slow_frees)) {
      auto& [count, waited, longest, flushed, bytes, last_flush, from, until] = totals.values;
      if (count != 0) waits[stack] = list_of(count, waited, longest);
      const N allocations_before = last_flush == at<0>(slow_frees) ? at<3>(at<2>(old_)).allocations : 0;
      if (flushed != 0)
        flushes[stack] = {flushed, bytes, allocations_before, from, until, only_device_, pool_};
    }
    add("blocking-free 1", list_of(waits, slow_frees_));
    add("cache-flush 1", flushes);
  }

  static void resume_test(const ThreadAccounts& accounts, std::map<trace::DeviceId, Gauge>& gauges) {
    for (const auto& [whose, account] : std::get<0>(accounts.values)) {
      const auto device = static_cast<trace::DeviceId>(whose);
      const auto& [level, peak, peak_epoch] = std::get<2>(account.values)[kInUse].values;
      for (const auto& [holder, share] : std::get<3>(account.values)) {
        const auto& [bytes, epoch, at_peak, kind] = share.values;
        if (is_demand(kind)) {
          gauges[device].resume(Gauge::key_of(device, holder), {bounded(bytes), 1},
                                bounded(peak_epoch > epoch ? bytes : at_peak[kInUse]));
        }
      }
      gauges[device].resume_peak(gauges[device].peak() + bounded(peak));
    }
  }

  // All else that the gate needs is taken up from the accounts.
  void add_gate_levels(const ThreadPeaks& peaks) {
    const auto& [threads, turns, mirrors, whole, open_test, tests, waits, set_up_once] = peaks.values;
    GateLevels::State state;
    for (const Test& old : tests) {
      const auto& [phase, device, peak, failures, failed_at] = old.values;
      const int64_t bytes = std::get<0>(peak.values);
      TestRun& test = state.tests.emplace_back(TestRun{phase, bytes, bytes, {}, failures, failed_at});
      for (const auto& [holder, held] : std::get<3>(peak.values))
        test.holders[Gauge::key_of(device, holder)] = held;
    }
    if (open_test) resume_test(*open_test, state.open_test.emplace());
    state.set_up_once.insert(set_up_once.begin(), set_up_once.end());
    add("gate-levels 1", std::move(state));
  }

  void replay_run(const TracedProcess& process, JournalRun& run) const {
    Failures& failures = process.get<Failures>();
    const uint32_t thread = at<0>(run);
    for (auto& step : at<1>(run)) {
      if (auto* const failure = std::get_if<Failure>(&step)) {
        if (!process.ledger.has_holders(failure->call.device, failure->snapshot.holdings))
          throw UserError("its checkpoint is damaged");
        upgrade(failure->snapshot.levels);
        failures.failed(thread, std::move(*failure));
      } else if (auto* const granted = std::get_if<Granted>(&step)) {
        const auto& [call, memory] = granted->values;
        const bool is_segment = std::ranges::any_of(
            process.accounts()[call.device].holders(), [stack = call.stack](const Holder& holder) {
              return holder.stack == stack && holder.kind == Kind::Segment;
            });
        // Only a block is not named after a function.
        failures.succeeded(thread, {call, memory, call.api == 0 ? pool_ : 0, is_segment});
      } else {
        failures.freed(thread, std::get<Tally>(step));
      }
    }
  }

  trace::PoolId pool_;
  OldCheckpoint old_;
  Physicals physicals_;
  bool has_tensors_ = false;
  trace::DeviceId only_device_ = 0;  // Some parts did not say which device they were about.
  ByHolder floors_;
  std::map<std::pair<N, N>, Numbers> slow_frees_;
  std::map<N, int64_t> reserves_;
  Sections sections_;
};

}  // namespace

void load_format_1_0(Replay& replay, std::span<const uint8_t> checkpoint) {
  Upgrade upgrade(checkpoint, replay.process.definitions);
  replay.load(join_sections(upgrade.sections()));
  upgrade.replay_journal(replay.process);
}

}  // namespace vramtrace::replay
