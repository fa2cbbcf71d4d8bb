// A pool that is told again and again to give its cache back, and takes it again each time.
#include "core/analyses/blocking_free.h"

namespace vramtrace::analyses {
namespace {

// A flush is a burst of frees of segments with no allocation in between.
struct Flushes {
  uint64_t count = 0;
  int64_t bytes = 0;
  uint64_t allocations_before_last = 0;
  Ticks from = 0;
  Ticks until = 0;
  trace::DeviceId device = 0;
  trace::PoolId pool = 0;

  VRAMTRACE_MEMBERS(count, bytes, allocations_before_last, from, until, device, pool)
};

struct CacheFlushes final : Tracker {
  using Tracker::Tracker;

  void on(const Released& event) {
    if (event.call.stack == 0 || !event.allocation) [[likely]]
      return;
    const Holder& holder = process_.ledger.holder_of(*event.allocation);
    if (holder.kind != Kind::Segment) return;
    Flushes& flushes = by_stack[event.call.stack];
    const uint64_t allocations = process_.ledger.counts().allocations;
    if (std::exchange(flushes.allocations_before_last, allocations) != allocations) ++flushes.count;
    if (flushes.bytes == 0) flushes.from = event.call.start;
    flushes.until = std::max(event.call.end(), flushes.from);
    flushes.bytes += event.allocation->bytes;
    flushes.device = event.allocation->device;
    flushes.pool = holder.segment_of;
  }

  void transfer(trace::Archive& archive) override {
    archive.transfer(by_stack);
    require_stacks(archive, by_stack);
  }

  std::map<trace::StackId, Flushes> by_stack;
};

bool is_inside_an_operator(const NamedStack& stack, const platforms::Pool& pool) {
  return !pool.operators_binary.empty() && std::ranges::any_of(stack.frames, [&](const Frame* frame) {
    return frame->module == pool.operators_binary;
  });
}

// What a pool has given back to the driver, and the time that freeing and allocating it took.
struct Churn {
  int64_t bytes = 0;
  Ticks time = 0;
};

std::vector<Churn> churn_by_pool(const TracedProcess& process) {
  std::vector<Churn> churns(process.definitions.pools.size());
  for (trace::DeviceId device = 0; device < process.accounts().size(); ++device) {
    const std::vector<Holder>& holders = process.accounts()[device].holders();
    for (HolderId id = 0; id < holders.size(); ++id) {
      const Holder& holder = holders[id];
      if (holder.kind != Kind::Segment || holder.frees == 0 || holder.allocations == 0) continue;
      Churn& churn = churns[holder.segment_of];
      churn.bytes += bounded(holder.allocated_bytes) - holder.live.bytes;
      churn.time += holder.freeing - process.get<SlowFrees>().of(device, id).waiting +
                    holder.allocating / holder.allocations * holder.frees;
    }
  }
  return churns;
}

void find_cache_flush(const TracedProcess& process, Findings& found) {
  const std::vector<Churn> churns = churn_by_pool(process);
  for (const auto& [stack, flushes] : process.get<CacheFlushes>().by_stack) {
    const platforms::Pool& pool = process.pool(flushes.pool);
    if (flushes.count < threshold::kRepeats || pool.empty_cache.empty() ||
        is_inside_an_operator(process.site(stack), pool))
      continue;
    const Churn& churn = churns[flushes.pool];
    const double lost = process.seconds(churn.time) * share(flushes.bytes, churn.bytes);
    const std::string name = process.pool_name(flushes.pool);
    Finding finding = process.finding(
        "allocator-retry", process.severity_of_time(lost, process.seconds(flushes.until - flushes.from)),
        TracedProcess::Anchor{stack, flushes.device, flushes.from});
    finding.depth = Depth::Event;
    finding.title =
        fmt::format("{}'s cache is emptied {}, and filled again", name, count_of(flushes.count, "time"));
    finding.evidence.push_back(
        fmt::format("{} went back to the driver in all. Freeing and allocating it again took about {}.",
                    format_bytes(flushes.bytes), format_seconds(lost)));
    finding.advice = fmt::format(
        "Take {} out of the loop: {} reuses its cache, and empties it by itself when memory is short.",
        pool.empty_cache, name);
    finding.cost_seconds = lost;
    finding.figures = {{"flushes", flushes.count}, {"freed_bytes", flushes.bytes}};
    found.push_back(std::move(finding));
  }
}

}  // namespace

extern const Analysis kCacheFlush{"cache-flush 1", track<CacheFlushes>, find_cache_flush};

}  // namespace vramtrace::analyses
