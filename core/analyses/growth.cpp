// A line whose memory only rises, for as long as the program iterates.
#include <span>

#include "core/analyses/failures/failures.h"

namespace vramtrace::analyses {
namespace {

struct Stretch {
  Ticks began = 0;
  bool has_other_work = false;               // Frees or launches came between its allocations.
  std::vector<std::vector<int64_t>> floors;  // By device and holder. Later holders are missing, and had none.

  VRAMTRACE_MEMBERS(began, has_other_work, floors)

  int64_t floor(size_t device, HolderId holder) const {
    return holder < floors[device].size() ? floors[device][holder] : 0;
  }
};

// The least that each holder held during each of 16 to 32 stretches of the run. Stretches have equal numbers
// of allocations, so they follow the program's iterations however long it takes to start or to stop.
class Floors final : public Tracker {
 public:
  explicit Floors(TracedProcess& process) : Tracker(process) {
    state_.current.floors.resize(process.accounts().size());
  }

  void on(const Acquired& event) {
    if (!event.allocation) return;
    state_.current.has_other_work |= event.call.after_launch;
    if (++state_.allocations == state_.length) [[unlikely]]
      close();
  }

  void on(const GivingBack& event) {
    state_.current.has_other_work = true;
    lower(event.allocation, event.holder);
  }

  void on(const Moving& event) { lower(event.allocation, event.from); }

  void transfer(trace::Archive& archive) override {
    archive.transfer(state_);
    archive.require(state_.stretches.size() < kMostStretches);
    for (Stretch& stretch : state_.stretches) extend_to_all_devices(archive, stretch.floors);
    extend_to_all_devices(archive, state_.current.floors);
  }

  const std::vector<Stretch>& stretches() const { return state_.stretches; }

 private:
  static constexpr size_t kMostStretches = 32;

  void lower(Allocation allocation, const Holder& holder) {
    std::vector<int64_t>& floors = state_.current.floors[allocation.device];
    if (allocation.holder < floors.size())
      floors[allocation.holder] = std::min(floors[allocation.holder], holder.live.bytes - allocation.bytes);
  }

  void close() {
    Stretch next{.began = process_.now()};
    for (const Account& account : process_.accounts()) {
      std::vector<int64_t>& floors = next.floors.emplace_back();
      floors.reserve(account.holders().size());
      for (const Holder& holder : account.holders()) floors.push_back(holder.live.bytes);
    }
    if (state_.stretches.empty()) state_.current.began = next.began;
    state_.stretches.push_back(std::exchange(state_.current, std::move(next)));
    state_.allocations = 0;
    if (state_.stretches.size() == kMostStretches) join_in_pairs();
  }

  void join_in_pairs() {
    std::vector<Stretch> halved;
    for (size_t index = 0; index < kMostStretches; index += 2) {
      Stretch& joined = halved.emplace_back(std::move(state_.stretches[index]));
      const Stretch& next = state_.stretches[index + 1];
      joined.has_other_work |= next.has_other_work;
      for (size_t device = 0; device < joined.floors.size(); ++device) {
        for (HolderId id = 0; id < joined.floors[device].size(); ++id)
          joined.floors[device][id] = std::min(joined.floors[device][id], next.floor(device, id));
      }
    }
    state_.stretches = std::move(halved);
    state_.length *= 2;
  }

  struct State {
    std::vector<Stretch> stretches;
    Stretch current;
    uint64_t allocations = 0;
    uint64_t length = 1;

    VRAMTRACE_MEMBERS(stretches, current, allocations, length)
  } state_;
};

bool can_leak(Kind kind) { return is_demand(kind) || is_host_visible(kind); }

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

void report(const TracedProcess& process, trace::DeviceId device, const Holder& holder,
            const std::vector<int64_t>& floors, double seconds, Findings& found) {
  const int64_t rise = floors.back() - floors.front();
  const double rate = share(rise, seconds);
  const bool on_device = is_demand(holder.kind);
  const int64_t room =
      process.capacity(device) - process.accounts()[device].levels_at(Mark::Footprint).footprint();
  const double until_full = share(std::max<int64_t>(room, 0), rate);
  const bool ran_out = std::ranges::any_of(process.get<Failures>().all(),
                                           [](const Failure& failure) { return !is_recovery(failure.fate); });

  Finding finding = process.finding(
      "growth", rise >= threshold::kNotableBytes ? Severity::Warning : Severity::Note,
      TracedProcess::Anchor{holder.stack, device, process.get<Floors>().stretches().back().began});
  finding.title = fmt::format("{} held by this line keeps growing, by {} a second",
                              on_device                     ? "memory"
                              : holder.kind == Kind::Pinned ? "pinned memory"
                                                            : "managed memory",
                              format_bytes(rate));
  finding.evidence.push_back(fmt::format("Its floor rose from {} to {} in {}, and never fell back.",
                                         format_bytes(floors.front()), format_bytes(floors.back()),
                                         format_seconds(seconds)));
  const NamedStack& site = process.site(holder.stack);
  if (on_device && !ran_out && !site.is_workspace && process.capacity(device) != 0) {
    finding.evidence.push_back(fmt::format("At that rate {} is full after another {}.",
                                           process.device_name(device), format_seconds(until_full)));
    finding.figures["seconds_until_full"] = until_full;
  }
  finding.advice = is_tensor(holder.kind) ? process.pool(holder.pool).leak_advice
                                          : "Free this memory in each iteration, or allocate it once.";
  if (site.is_workspace)
    finding.advice = fmt::format(
        "These are workspaces of {}, one for each stream or plan. Reuse a few of those.", site.owner);
  finding.cost_bytes = rise;
  finding.figures["bytes_per_second"] = rate;
  found.push_back(std::move(finding));
}

void find_growth(const TracedProcess& process, Findings& found) {
  const std::vector<Stretch>& all = process.get<Floors>().stretches();
  if (all.size() < threshold::kGrowthStretches) return;
  // The first quarter is left to warming up.
  const std::span<const Stretch> stretches = std::span(all).subspan(all.size() / 4);
  const double seconds = process.seconds(stretches.back().began - stretches.front().began);
  const double afterwards = process.seconds(process.now() - stretches.back().began);
  // Filling a list of buffers is not iterating.
  const bool iterates =
      std::ranges::count(stretches, true, &Stretch::has_other_work) * 2 > std::ssize(stretches) ||
      seconds >= threshold::kGrowthSecondsAlone;
  if (!iterates) return;
  // Loading a model that then runs for longer is not iterating either. A program with a pool takes blocks
  // while it runs, so there the run is among the stretches anyway.
  if (process.ledger.counts().tensors == 0 && afterwards > std::max(seconds, threshold::kExitSeconds)) return;

  for (trace::DeviceId device = 0; device < process.accounts().size(); ++device) {
    const std::vector<Holder>& holders = process.accounts()[device].holders();
    std::map<std::pair<uint32_t, Kind>, std::pair<const Holder*, std::vector<int64_t>>> by_place;
    int64_t net_rise = 0;
    for (HolderId id = 0; id < holders.size(); ++id) {
      if (!can_leak(holders[id].kind)) continue;
      net_rise += stretches.back().floor(device, id) - stretches.front().floor(device, id);
      auto& [holder, floors] = by_place[{process.place(holders[id].stack), holders[id].kind}];
      if (holder == nullptr) holder = &holders[id];
      floors.resize(stretches.size());
      for (size_t index = 0; index < floors.size(); ++index)
        floors[index] += stretches[index].floor(device, id);
    }
    for (const auto& [place, line] : by_place) {
      const auto& [holder, floors] = line;
      if (rises_steadily(floors) && net_rise > (floors.back() - floors.front()) / 2)
        report(process, device, *holder, floors, seconds, found);
    }
  }
}

}  // namespace

extern const Analysis kGrowth{"growth 1", track<Floors>, find_growth};

}  // namespace vramtrace::analyses
