// Ties each block to the memory that it lies in, by its address alone.
//
// A block's parent is the innermost block of another pool around it, or else the driver's memory under it.
// The parent thereby becomes a segment, and no longer counts as memory in use, so that each byte counts once.
#include "core/ledger/ledger.h"

namespace vramtrace::ledger {
namespace {

std::vector<std::pair<Range, Allocation>> in_order(std::vector<std::pair<Range, Allocation>> entries) {
  std::ranges::sort(entries, {}, [](const auto& entry) { return entry.first.begin; });
  return entries;
}

}  // namespace

trace::PoolId Ledger::pool_that_called(trace::StackId stack) const {
  constexpr int kMostFrames = 32;
  if (definitions_.pools.size() == 1) return 0;
  for (int depth = 0; stack != 0 && depth < kMostFrames; ++depth, stack = definitions_.stacks[stack].caller) {
    const std::string& path = definitions_.modules[definitions_.stacks[stack].module].path;
    const std::string_view file = std::string_view(path).substr(path.rfind('/') + 1);
    for (const trace::Pool& pool : definitions_.pools) {
      if (!pool.binary.empty() && file.starts_with(pool.binary)) return pool.id;
    }
  }
  return 0;
}

// The result is empty unless all of the range has memory of this device behind it.
std::vector<LiveSet::Entry> Ledger::device_memory_under(trace::DeviceId device, Range range) {
  std::vector<LiveSet::Entry> parents = state_.addresses.overlapping(range);
  if (parents.empty()) {
    auto mapping = state_.mappings.upper_bound(range.begin);
    if (mapping != state_.mappings.begin()) --mapping;
    for (; mapping != state_.mappings.end() && mapping->first < range.end; ++mapping) {
      const Range mapped = Range::of(mapping->first, mapping->second.bytes);
      const auto physical = state_.physicals.find(mapping->second.physical);
      if (mapped.end > range.begin && physical != state_.physicals.end())
        parents.push_back({mapped, &physical->second.allocation});
    }
  }
  uint64_t covered_until = range.begin;
  for (const auto& [own, allocation] : parents) {
    const Kind kind = holder_of(*allocation).kind;
    if (own.begin > covered_until || allocation->device != device || !is_requested(kind) ||
        kind == Kind::GraphAllocation)
      return {};
    covered_until = own.end;
  }
  return covered_until >= range.end ? parents : std::vector<LiveSet::Entry>();
}

std::optional<LiveSet::Entry> Ledger::block_around(trace::PoolId pool, trace::DeviceId device, Range range) {
  for (trace::PoolId other = 0; other < state_.blocks.size(); ++other) {
    if (other == pool) continue;
    for (const LiveSet::Entry& block : state_.blocks[other].overlapping(range)) {
      // A block that a third pool deals out is further out than that pool's own.
      const trace::PoolId segment_of = holder_of(*block.allocation).segment_of;
      if (block.range.contains(range) && block.allocation->device == device &&
          is_block(holder_of(*block.allocation).kind) && (segment_of == 0 || segment_of == pool))
        return block;
    }
  }
  return std::nullopt;
}

void Ledger::make_segment(const LiveSet::Entry& parent, trace::PoolId pool) {
  Allocation& allocation = *parent.allocation;
  const Holder& held = holder(allocation);
  if (held.segment_of != 0) return;
  const Kind kind = is_block(held.kind)             ? Kind::NestedSegment
                    : held.kind == Kind::Allocation ? Kind::Segment
                                                    : Kind::PoolSegment;
  move(allocation, parent.range.begin, holder_like(allocation, kind, pool, trace::Role::Other));
}

// Returns whether the block has device memory behind it.
bool Ledger::find_parents(const trace::Acquire& block) {
  const trace::PoolId pool = block.pool;
  const Range range = Range::of(block.address, bounded(block.bytes));
  std::vector<LiveSet::Entry> parents = device_memory_under(block.device, range);
  const bool is_backed = !parents.empty();
  const bool is_in_own_segments =
      is_backed && std::ranges::all_of(parents, [&](const LiveSet::Entry& parent) {
        return holder_of(*parent.allocation).segment_of == pool;
      });
  if (!is_in_own_segments) {
    if (const std::optional<LiveSet::Entry> outer = block_around(pool, block.device, range))
      parents = {*outer};
  }
  for (const LiveSet::Entry& parent : parents) {
    make_segment(parent, pool);
    if (is_backed && holder_of(*parent.allocation).segment_of == pool) add_segment(block, parent.range);
  }
  return is_backed;
}

// `pool` is the one whose segment it was, where that is known.
void Ledger::segment_is_gone(Range range, trace::PoolId pool) {
  remove_segments(range, pool);
  for (LiveSet& blocks : state_.blocks) {
    for (const auto& [own, block] : blocks.overlapping(range)) {
      if (holder(*block).kind == Kind::Tensor && device_memory_under(block->device, own).empty())
        move(*block, own.begin, holder_like(*block, Kind::UnbackedTensor, 0, holder(*block).role));
    }
  }
}

// A pool may keep its blocks' addresses while it gives their memory back, and map new memory there later.
void Ledger::back_blocks_in(Range range) {
  for (trace::PoolId pool = 0; pool < state_.blocks.size(); ++pool) {
    for (const auto& [own, block] : state_.blocks[pool].overlapping(range)) {
      trace::Acquire call{{.device = block->device, .bytes = own.end - own.begin}, own.begin};
      call.pool = pool;
      if (holder(*block).kind == Kind::UnbackedTensor && find_parents(call))
        move(*block, own.begin, holder_like(*block, Kind::Tensor, 0, holder(*block).role));
    }
  }
}

void Ledger::free_blocks(trace::PoolId pool, Range range) {
  for (const LiveSet::Entry& block : state_.blocks[pool].overlapping(range)) {
    if (range.contains(block.range)) release_unseen(state_.blocks[pool], block.range.begin);
  }
}

// Autograd also saves parameters and inputs, which stay what they are. What a module has made is no input.
void Ledger::account_for(const trace::SetRole& record) {
  using trace::Role;
  ++state_.counts.roles_set;
  LiveSet& blocks = state_.blocks[record.pool];
  Allocation* const block = blocks.find(record.address);
  if (block == nullptr) return;
  const Holder& held = holder(*block);
  const bool is_weak = record.role == Role::Activation || record.role == Role::Input;
  if (!is_tensor(held.kind) || (is_weak && held.role != Role::Other) ||
      (record.role == Role::Input && held.nn_module != 0))
    return;

  const Allocation* const parameter = record.parameter != 0 ? blocks.find(record.parameter) : nullptr;
  trace::StringId module = parameter != nullptr ? holder(*parameter).nn_module : record.nn_module;
  if (module == 0) module = held.nn_module;
  make_room(holders_by_role_);
  const uint64_t key = (block->holder ^ uint64_t{module * 0x9e3779b1U}) | uint64_t{block->device} << 32 |
                       static_cast<uint64_t>(record.role) << 48;
  const auto [entry, added] = holders_by_role_.try_emplace(key);
  if (added || state_.accounts[block->device].holder(entry->second).nn_module != module) {
    entry.value() = find_holder(block->device, {.stack = held.stack,
                                                .kind = held.kind,
                                                .pool = held.pool,
                                                .role = record.role,
                                                .api = held.api,
                                                .nn_module = module});
  }
  move(*block, record.address, entry->second);
}

HolderId Ledger::holder_like(const Allocation& allocation, Kind kind, trace::PoolId segment_of,
                             trace::Role role) {
  const Holder& like = holder(allocation);
  return find_holder(allocation.device, {.stack = like.stack,
                                         .kind = kind,
                                         .context = like.context,
                                         .pool = is_block(kind) ? like.pool : 0,
                                         .segment_of = segment_of,
                                         .role = role,
                                         .api = like.api,
                                         .nn_module = is_tensor(kind) ? like.nn_module : 0});
}

// The allocation's count goes with it, so that no holder has more frees than allocations.
void Ledger::move(Allocation& allocation, uint64_t address, HolderId to) {
  if (to == allocation.holder) return;
  Account& account = state_.accounts[allocation.device];
  Holder& source = account.holder(allocation.holder);
  Holder& target = account.holder(to);
  listeners_.tell(Moving{allocation, source, target, to, address});
  account.move(source, target, allocation.tally(), state_.now);
  --source.allocations;
  ++target.allocations;
  source.allocated_bytes -= allocation.bytes;
  target.allocated_bytes += allocation.bytes;
  target.largest = std::max(target.largest, allocation.bytes);
  allocation.holder = to;
}

std::vector<std::pair<Range, Allocation>> Ledger::blocks_of(trace::PoolId pool,
                                                            trace::DeviceId device) const {
  std::vector<std::pair<Range, Allocation>> found;
  for (const auto& [address, block] : state_.blocks[pool].table()) {
    if (block.device == device) found.emplace_back(Range::of(address, block.bytes), block);
  }
  return in_order(std::move(found));
}

std::vector<std::pair<Range, Allocation>> Ledger::segments_of(trace::PoolId pool,
                                                              trace::DeviceId device) const {
  std::vector<std::pair<Range, Allocation>> found;
  const auto search = [&](const LiveSet& live) {
    for (const auto& [address, allocation] : live.table()) {
      if (allocation.device == device && holder_of(allocation).segment_of == pool)
        found.emplace_back(Range::of(address, allocation.bytes), allocation);
    }
  };
  search(state_.addresses);
  std::ranges::for_each(state_.blocks, search);
  return in_order(std::move(found));
}

}  // namespace vramtrace::ledger
