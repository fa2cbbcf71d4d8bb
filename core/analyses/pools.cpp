#include "core/analyses/pools.h"

namespace vramtrace::analyses {
namespace {

void add(PoolLevels& levels, trace::PoolId pool, const Holder& holder, int64_t bytes) {
  if (holder.pool == pool && !is_cache(holder.kind)) levels.used += bytes;
  // Memory that a pool passes on as it is counts as its segment too.
  if (holder.segment_of == pool || (holder.pool == pool && holder.kind == Kind::PoolTensor))
    levels.reserved += bytes;
}

void raise_peak(PoolLevels& peak, const PoolLevels& levels) {
  peak = {std::max(peak.used, levels.used), std::max(peak.reserved, levels.reserved)};
}

}  // namespace

PoolLevels levels_of_pool(trace::PoolId pool, const Account& account, const std::vector<Holding>& holdings) {
  PoolLevels levels;
  for (const auto& [id, tally] : holdings) {
    const Holder& holder = account.holders()[id];
    if (holder.kind != Kind::UnbackedTensor) add(levels, pool, holder, tally.bytes);
  }
  return levels;
}

std::vector<Holding> stranded_cache(trace::PoolId pool, uint64_t stream, const Account& account,
                                    std::vector<Holding> holdings) {
  std::erase_if(holdings, [&](const Holding& holding) {
    const Holder& holder = account.holders()[holding.holder];
    return !is_cache(holder.kind) || holder.pool != pool || can_serve(holder, stream);
  });
  return holdings;
}

Pools::Pools(TracedProcess& process)
    : Tracker(process),
      totals_(process.accounts().size(), std::vector<Totals>(process.definitions.pools.size())) {}

void Pools::change(trace::DeviceId device, const Holder& holder, int64_t bytes) {
  for (const trace::PoolId pool : {holder.pool, holder.segment_of}) {
    if (pool == 0) continue;
    Totals& totals = totals_[device][pool];
    add(totals.now, pool, holder, bytes);
    raise_peak(totals.peak, totals.now);
  }
}

void Pools::on(const Moving& event) {
  change(event.allocation.device, event.from, -event.allocation.bytes);
  change(event.allocation.device, event.to, event.allocation.bytes);
}

void Pools::on(const Acquired& event) {
  const trace::Acquire& call = event.call;
  if (call.lacked_memory() && call.space == trace::Space::Block) ++totals_[call.device][call.pool].failures;
}

void Pools::transfer(trace::Archive& archive) {
  archive.transfer(totals_);
  extend_to_all_devices(archive, totals_);
  for (std::vector<Totals>& by_pool : totals_) by_pool.resize(process_.definitions.pools.size());
}

void Pools::start_late() {
  for (trace::DeviceId device = 0; device < totals_.size(); ++device) {
    const Account& account = process_.accounts()[device];
    for (trace::PoolId pool = 1; pool < totals_[device].size(); ++pool) {
      Totals& totals = totals_[device][pool];
      for (const Holder& holder : account.holders()) add(totals.now, pool, holder, holder.live.bytes);
      totals.peak = totals.now;
      for (const Mark mark : {Mark::Requested, Mark::Footprint, Mark::Tensors})
        raise_peak(totals.peak, levels_of_pool(pool, account, account.snapshot(mark).holdings));
    }
  }
}

extern const Analysis kPools{"pools 1", track<Pools>};

}  // namespace vramtrace::analyses
