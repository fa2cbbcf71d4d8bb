// The two calls that make up nearly all of a trace, inline so that a replay is one stretch of code for each.
// Only ledger.h includes this.
#pragma once

namespace vramtrace::ledger {

inline LiveSet* Ledger::live_in(trace::Space space, trace::PoolId pool) {
  switch (space) {
    case trace::Space::Address: return &state_.addresses;
    case trace::Space::Block: return &state_.blocks[pool];
    case trace::Space::Object: return &state_.objects;
    case trace::Space::Registration: return &state_.registrations;
    default: return nullptr;
  }
}

// A device's id has nine bits and a pool's has eight. The module is mixed into the stack, so whoever finds a
// holder by this key compares its stack.
inline uint64_t Ledger::recent_key(const trace::Acquire& call) {
  const uint64_t pool = call.space == trace::Space::Block ? call.pool : call.segment_of;
  return (call.stack ^ call.nn_module * 0x9e3779b1U) | uint64_t{call.device} << 32 | pool << 41 |
         static_cast<uint64_t>(call.memory) << 49 | static_cast<uint64_t>(call.layer) << 53 |
         static_cast<uint64_t>(call.role) << 56 |
         static_cast<uint64_t>(call.space == trace::Space::Block) << 63;
}

const LiveSet::Table& Ledger::table_for(const auto& call) const {
  return (call.space == trace::Space::Block ? state_.blocks[call.pool] : state_.addresses).table();
}

void Ledger::prefetch_entries(const auto& call) const {
  prefetch(table_for(call), call.address);
  if constexpr (requires { call.layer; }) prefetch(recent_holders_, recent_key(call));
}

void Ledger::prefetch_holder(const auto& call) const {
  if (holder_ids_.size() <= kManyHolders) return;
  const auto fetch = [this](trace::DeviceId device, HolderId id) {
    prefetch_bytes(&state_.accounts[device].holders()[id], offsetof(Holder, at_marks));
  };
  if constexpr (requires { call.layer; }) {
    const auto recent = recent_holders_.find(recent_key(call));
    if (recent != recent_holders_.end()) fetch(call.device, recent->second);
  } else {
    const LiveSet::Table& live = table_for(call);
    if (const auto entry = live.find(call.address); entry != live.end())
      fetch(entry->second.device, entry->second.holder);
  }
}

inline HolderId Ledger::holder_for(const trace::Acquire& call) {
  const uint64_t key = recent_key(call);
  const auto recent = recent_holders_.find(key);
  if (recent == recent_holders_.end()) [[unlikely]]
    return learn_holder(call, key);
  const Holder& held = state_.accounts[call.device].holder(recent->second);
  if (held.context != call.context || held.stack != call.stack) [[unlikely]]
    return learn_holder(call, key);
  return recent->second;
}

[[gnu::always_inline]] inline void Ledger::use(Segment& segment, int64_t bytes) {
  Account& account = state_.accounts[segment.device];
  account.amend(account.holder(segment.holder()), -segment.unused());
  segment.used += bytes;
  account.amend(account.holder(segment.holder()), segment.unused());
}

[[gnu::always_inline]] inline void Ledger::use_segments(trace::PoolId pool, trace::DeviceId device,
                                                        Range block, int direction) {
  Segment* const segment = state_.segments.around(pool, device, block);
  if (segment == nullptr) [[unlikely]]
    return use_pages(pool, device, block, direction);
  use(*segment, direction * static_cast<int64_t>(block.end - block.begin));
}

[[gnu::always_inline]] inline Holder& Ledger::give_back_inline(Allocation allocation, uint64_t address) {
  Account& account = state_.accounts[allocation.device];
  Holder& held = account.holder(allocation.holder);
  if (is_allocated(held.kind)) [[likely]]
    listeners_.tell(GivingBack{allocation, held, address});
  account.give_back(held, allocation.tally(), state_.now);
  if (held.pool != 0 && held.kind != Kind::PoolTensor)
    use_segments(held.pool, allocation.device, Range::of(address, allocation.bytes), -1);
  Levels& levels = account.adjust();
  if (held.kind == Kind::Imported) [[unlikely]]
    levels.imported = std::min(levels.imported, levels[Kind::Imported]);
  if (allocation.rounded != Allocation::Rounded::No) levels.rounding += rounding(allocation, address, -1);
  if (is_host_visible(held.kind)) [[unlikely]] {
    count_host_visible(held.kind, -allocation.bytes);
    if (held.kind == Kind::Managed) levels.managed_pages = std::min(levels.managed_pages, state_.managed);
  }
  return held;
}

[[gnu::always_inline]] inline std::optional<Allocation> Ledger::acquire(const trace::Acquire& call) {
  using trace::Space;
  LiveSet* const live = live_in(call.space, call.pool);
  if (call.failed() || call.memory > trace::Memory::Pinned || call.bytes == 0 ||
      (live == nullptr && call.space != Space::Physical)) [[unlikely]] {
    if (!call.failed() && call.memory == trace::Memory::Imported) acquire_import(call);
    return std::nullopt;
  }
  if (!state_.failing_threads.empty()) [[unlikely]]
    state_.failing_threads.erase(state_.thread);
  if (!state_.teardowns.empty()) [[unlikely]]
    forget_teardowns();
  if (live != nullptr && live->find(call.address) != nullptr) [[unlikely]]
    release_unseen(*live, call.address);

  Allocation allocation{bounded(call.bytes), holder_for(call), static_cast<uint16_t>(call.device)};
  allocation.slack = std::min(bounded(call.slack), allocation.bytes - 1);
  const Range range = Range::of(call.address, allocation.bytes);
  if (call.space == Space::Block) {
    if (state_.segments.around(call.pool, call.device, range) == nullptr &&
        !state_.segments.covers(call.pool, call.device, range) && !find_parents(call)) [[unlikely]]
      allocation.holder = holder_like(allocation, Kind::UnbackedTensor, 0, call.role);
    ++state_.counts.tensors;
  } else {
    if (call.layer == trace::Layer::Driver && call.memory == trace::Memory::Device &&
        std::has_single_bit(definitions_.devices[call.device].page_bytes)) {
      if (call.space == Space::Address) allocation.rounded = Allocation::Rounded::ToPages;
      if (call.space == Space::Object) allocation.rounded = Allocation::Rounded::AsAnArray;
    }
    ++state_.counts.allocations;
    state_.counts.allocated_bytes += allocation.bytes;
  }
  live != nullptr ? live->insert(call.address, allocation) : add_physical(call.address, allocation);

  Account& account = state_.accounts[call.device];
  Holder& held = account.holder(allocation.holder);
  listeners_.tell(Taking{call, allocation, held});
  account.take(held, allocation.tally(), state_.now);
  if (call.space == Space::Block) use_segments(call.pool, call.device, range, 1);
  if (allocation.rounded != Allocation::Rounded::No)
    account.adjust().rounding += rounding(allocation, call.address, 1);
  if (is_host_visible(held.kind)) [[unlikely]]
    count_host_visible(held.kind, allocation.bytes);
  ++held.allocations;
  held.allocated_bytes += allocation.bytes;
  held.largest = std::max(held.largest, allocation.bytes);
  held.allocating += call.duration;
  return allocation;
}

[[gnu::always_inline]] inline std::optional<Allocation> Ledger::release(const trace::Release& call) {
  if (call.failed()) [[unlikely]]
    return std::nullopt;
  const auto count = [&](Holder& held) {
    ++held.frees;
    held.freeing += call.duration;
    if (call.space != trace::Space::Block) ++state_.counts.frees;
  };
  LiveSet* const live = live_in(call.space, call.pool);
  if (live == nullptr) [[unlikely]] {
    if (call.space != trace::Space::Physical) return std::nullopt;
    const std::optional<Allocation> physical = release_physical(call.address);
    if (!physical || holder(*physical).kind == Kind::Imported) return std::nullopt;
    count(holder(*physical));
    return physical;
  }
  const Allocation* const found = live->find(call.address);
  if (found == nullptr) [[unlikely]] {
    state_.not_resident.erase(call.address);
    return std::nullopt;
  }
  const Allocation allocation = *found;
  live->erase(call.address);
  Holder& held = give_back_inline(allocation, call.address);
  if (!is_allocated(held.kind)) [[unlikely]]
    return std::nullopt;
  count(held);
  if (held.segment_of != 0) [[unlikely]]
    segment_is_gone(Range::of(call.address, allocation.bytes), held.segment_of);
  if (call.is_delayed) [[unlikely]]
    delay_free(allocation, call.address);
  return allocation;
}

[[gnu::always_inline]] inline std::optional<Allocation> Ledger::on(const trace::Acquire& call) {
  const std::optional<Allocation> allocation = acquire(call);
  listeners_.tell(Acquired{call, allocation, call.failed() && count_failure(call)});
  return allocation;
}

[[gnu::always_inline]] inline std::optional<Allocation> Ledger::on(const trace::Release& call) {
  const std::optional<Allocation> allocation = release(call);
  listeners_.tell(Released{call, allocation});
  return allocation;
}

}  // namespace vramtrace::ledger
