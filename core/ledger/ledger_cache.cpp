// Gives each unused byte of a segment a holder, by why the pool has it.
//
// A segment serves one stream or one private pool for all its life, so its first block tells which. The cache
// of the default stream belongs to the pool as a whole, and not to whichever line last made the pool grow.
#include "core/ledger/ledger.h"

namespace vramtrace::ledger {
namespace {

int64_t overlap(Range one, Range other) {
  return static_cast<int64_t>(std::min(one.end, other.end) - std::max(one.begin, other.begin));
}

}  // namespace

void Ledger::use_pages(trace::PoolId pool, trace::DeviceId device, Range block, int direction) {
  state_.segments.for_each_overlapping(pool, device, block, [&](Segment& segment) {
    use(segment, direction * overlap(segment.range(), block));
  });
}

void Ledger::add_segment(const trace::Acquire& first_block, Range range) {
  const trace::PoolId pool = first_block.pool;
  const trace::DeviceId device = first_block.device;
  bool is_known = false;
  state_.segments.for_each_overlapping(pool, device, range, [&](Segment& /*other*/) { is_known = true; });
  if (is_known || range.end - range.begin > static_cast<uint64_t>(bounded(UINT64_MAX))) return;

  Holder cache{.stack = first_block.stream != 0 ? first_block.stack : 0,
               .pool = pool,
               .partition = first_block.stream};
  const bool is_private = first_block.pool_handle != 0;
  if (is_private) {
    const auto chosen = state_.private_pools.find({pool, first_block.pool_handle});
    cache.stack = chosen != state_.private_pools.end() ? chosen->second.stack : first_block.stack;
    cache.partition = first_block.pool_handle;
  }
  Segment segment{range.begin, range.end, pool, device};
  cache.kind = is_private ? Kind::PrivateCache : Kind::IdleCache;
  segment.when_idle = find_holder(device, cache);
  cache.kind = is_private ? Kind::PrivateCache : Kind::SplitCache;
  segment.when_split = find_holder(device, cache);
  // Blocks may be there already, if their memory was unmapped for a while.
  for (const LiveSet::Entry& block : state_.blocks[pool].overlapping(range)) {
    if (block.allocation->device == device) segment.used += overlap(block.range, range);
  }
  Account& account = state_.accounts[device];
  account.amend(account.holder(segment.holder()), segment.unused());
  state_.segments.add(segment);
}

// A segment goes if it was the pool's own, or has lost the memory under it. One that lies around it stays.
void Ledger::remove_segments(Range range, trace::PoolId pool) {
  for (trace::PoolId owner = 1; owner < state_.blocks.size(); ++owner) {
    for (trace::DeviceId device = 0; device < state_.accounts.size(); ++device) {
      state_.segments.for_each_overlapping(owner, device, range, [&](const Segment& segment) {
        if (owner != pool && !device_memory_under(device, segment.range()).empty()) return;
        Account& account = state_.accounts[device];
        account.amend(account.holder(segment.holder()), -segment.unused());
        state_.segments.remove(segment);
      });
    }
  }
}

// The block has just been given back. It stays in its place as cache, until its second free.
void Ledger::delay_free(Allocation block, uint64_t address) {
  const Holder& was = holder(block);
  const trace::PoolId pool = was.pool;
  if (was.kind != Kind::Tensor) return;
  block.holder = find_holder(block.device, {.stack = was.stack, .kind = Kind::DelayedFree, .pool = pool});
  block.slack = 0;
  state_.blocks[pool].insert(address, block);
  state_.accounts[block.device].amend(holder(block), block.tally());
  use_segments(pool, block.device, Range::of(address, block.bytes), 1);
}

const Holder* Ledger::cache_around(trace::PoolId pool, trace::DeviceId device, Range range) {
  const Segment* const segment = state_.segments.around(pool, device, range);
  return segment != nullptr ? &state_.accounts[device].holders()[segment->holder()] : nullptr;
}

}  // namespace vramtrace::ledger
