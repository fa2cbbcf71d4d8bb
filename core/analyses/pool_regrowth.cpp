// One of the driver's pools that gives its memory back at each wait, and has to take it again.
#include "core/analyses/analysis.h"

namespace vramtrace::analyses {

namespace {

struct Regrowths {
  uint64_t count = 0;
  Ticks time = 0;
  int64_t largest_reserve = 0;
  uint64_t release_threshold = 0;
  trace::DeviceId device = 0;
  Ticks last = 0;

  VRAMTRACE_MEMBERS(count, time, largest_reserve, release_threshold, device, last)
};

// The pool allocations that had to take back memory which the pool had given up.
struct PoolCycles final : Tracker {
  using Tracker::Tracker;

  void on(const trace::Reserve& reserve) {
    if (reserve.layer != trace::Layer::Pool) return;
    const int64_t change =
        bounded(reserve.bytes) - std::exchange(state.reserves[reserve.device], bounded(reserve.bytes));
    int64_t& given_up = state.given_up[reserve.device];
    if (change > 0 && given_up > 0) state.regrown = reserve;
    given_up = std::max<int64_t>(given_up - change, 0);
  }

  // The reserve is read just before the record of the allocation that grew it.
  void on(const Taking& event) {
    const trace::Acquire& call = event.call;
    if (state.regrown.bytes == 0 || call.layer != trace::Layer::Pool) [[likely]]
      return;
    Regrowths& regrowths = state.by_stack[call.stack];
    regrowths = {regrowths.count + 1,
                 regrowths.time + call.duration,
                 std::max(regrowths.largest_reserve, bounded(std::exchange(state.regrown.bytes, 0))),
                 state.regrown.release_threshold,
                 call.device,
                 call.start};
  }

  void transfer(trace::Archive& archive) override {
    archive.transfer(state);
    require_stacks(archive, state.by_stack);
  }

  struct State {
    std::map<trace::DeviceId, int64_t> given_up;
    trace::Reserve regrown;
    std::map<trace::StackId, Regrowths> by_stack;
    std::map<trace::DeviceId, int64_t> reserves;

    VRAMTRACE_MEMBERS(given_up, regrown, by_stack, reserves)
  } state;
};

void examine_regrowth(const TracedProcess& process, trace::DeviceId device, Findings& found) {
  // Any line that allocates from the pool may be the one to regrow it, so they make one finding.
  Regrowths all;
  TracedProcess::Anchor costliest;
  Ticks most_time = 0;
  for (const auto& [stack, regrowths] : process.get<PoolCycles>().state.by_stack) {
    if (regrowths.device != device) continue;
    all.count += regrowths.count;
    all.time += regrowths.time;
    all.largest_reserve = std::max(all.largest_reserve, regrowths.largest_reserve);
    if (regrowths.time < most_time) continue;
    costliest = {stack, regrowths.device, regrowths.last};
    most_time = regrowths.time;
    all.release_threshold = regrowths.release_threshold;
  }
  if (all.count < threshold::kRepeats) return;

  const double lost = process.seconds(all.time);
  const bool by_threshold = bounded(all.release_threshold) < all.largest_reserve;
  Finding finding = process.finding("pool-regrowth", process.severity_of_time(lost), costliest);
  finding.title =
      fmt::format("the memory pool gives its memory back and regrows {}", count_of(all.count, "time"));
  finding.evidence.push_back(fmt::format("Each of those allocations took {} on average, and all of them {}.",
                                         process.duration(all.time / all.count), format_seconds(lost)));
  finding.evidence.push_back(
      by_threshold
          ? fmt::format("Its release threshold is {}, so each wait empties it down to that. It grows to {}.",
                        format_bytes(all.release_threshold), format_bytes(all.largest_reserve))
          : "Its release threshold is high enough, so something trims it.");
  const platforms::Vendor& vendor = process.vendor(costliest.device);
  std::string trims(vendor.pool_trim);
  if (const std::string_view call = platforms::pool(process.site(costliest.stack).owner).empty_cache;
      !call.empty())
    trims += fmt::format(", or {},", call);
  finding.advice = by_threshold ? fmt::format("Raise {} to at least {}, with {}.", vendor.pool_threshold,
                                              format_bytes(all.largest_reserve), vendor.pool_setter)
                                : fmt::format("Take {} out of the loop.", trims);
  finding.cost_seconds = lost;
  finding.figures = {{"regrowths", all.count},
                     {"release_threshold", all.release_threshold},
                     {"reserve_bytes", all.largest_reserve}};
  found.push_back(std::move(finding));
}

void find_pool_regrowth(const TracedProcess& process, Findings& found) {
  for (trace::DeviceId device = 0; device < process.accounts().size(); ++device)
    examine_regrowth(process, device, found);
}

}  // namespace

extern const Analysis kPoolRegrowth{"pool-regrowth 1", track<PoolCycles>, find_pool_regrowth};

}  // namespace vramtrace::analyses
