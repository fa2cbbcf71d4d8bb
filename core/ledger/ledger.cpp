// Holders, rounding, residency and contexts.
#include "core/ledger/ledger.h"

#include <bit>

namespace vramtrace::ledger {

using trace::Layer;
using trace::Memory;
using trace::Space;

Ledger::Ledger(const trace::Definitions& definitions, size_t most_holders)
    : definitions_(definitions), most_holders_(most_holders) {
  state_.accounts.resize(definitions.devices.size());
  state_.blocks.resize(definitions.pools.size());
}

bool Ledger::is_large() const {
  constexpr size_t kManyAllocations = 8192;
  size_t live = state_.addresses.table().size();
  for (const LiveSet& blocks : state_.blocks) live += blocks.table().size();
  return live > kManyAllocations || holder_ids_.size() > kManyHolders;
}

Ledger::HolderKey Ledger::key_of(trace::DeviceId device, const Holder& holder) {
  return {device,      holder.stack,      holder.kind, holder.context,   holder.kernel,
          holder.pool, holder.segment_of, holder.role, holder.partition, holder.nn_module};
}

HolderId Ledger::find_holder(trace::DeviceId device, Holder key) {
  if (holder_ids_.size() >= most_holders_ && !holder_ids_.contains(key_of(device, key))) {
    key.stack = key.kernel = key.nn_module = 0;
    key.partition = std::min<uint64_t>(key.partition, 1);
    ++state_.counts.stacks_dropped;
  }
  const auto [entry, added] = holder_ids_.try_emplace(key_of(device, key));
  if (added) entry->second = state_.accounts[device].add_holder(key);
  return entry->second;
}

HolderId Ledger::learn_holder(const trace::Acquire& call, uint64_t key) {
  Holder wanted{.stack = call.stack, .context = call.context, .api = call.api};
  if (call.space == Space::Block) {
    wanted.kind = Kind::Tensor;
    wanted.pool = call.pool;
    wanted.role = call.role;
    wanted.nn_module = call.nn_module;
  } else if (call.memory != Memory::Device) {
    wanted.kind = call.memory == Memory::Managed ? Kind::Managed : Kind::Pinned;
  } else if (call.layer == Layer::Graph) {
    wanted.kind = Kind::GraphAllocation;
  } else if (call.segment_of != 0) {
    wanted.kind = call.layer == Layer::Pool ? Kind::PoolSegment : Kind::Segment;
    wanted.segment_of = call.segment_of;
  } else if (call.layer == Layer::Pool) {
    wanted.pool = pool_that_called(call.stack);
    wanted.kind = wanted.pool != 0 ? Kind::PoolTensor : Kind::PoolAllocation;
  }
  const HolderId id = find_holder(call.device, wanted);
  if (state_.accounts[call.device].holder(id).stack != call.stack) return id;
  make_room(recent_holders_);
  return recent_holders_[key] = id;
}

bool Ledger::has_holders(size_t device, const std::vector<Holding>& holdings) const {
  return device < state_.accounts.size() && std::ranges::all_of(holdings, [&](const Holding& holding) {
           return holding.holder < state_.accounts[device].holders().size();
         });
}

// Small allocations share pages, so the first and last page of each are counted by their users.
int64_t Ledger::rounding(Allocation allocation, uint64_t address, int direction) {
  const int64_t page = bounded(definitions_.devices[allocation.device].page_bytes);
  if (allocation.rounded == Allocation::Rounded::AsAnArray) {
    return allocation.bytes > page / 2 ? direction * (-allocation.bytes & (page - 1)) : 0;
  }
  const int shift = std::countr_zero(static_cast<uint64_t>(page));
  const uint64_t first = address >> shift;
  const uint64_t further = ((address & (page - 1)) + allocation.bytes - 1) >> shift;
  NumberMap<uint64_t, uint32_t>& users = state_.shared_pages;
  const auto changes_hands = [&](uint64_t number) {
    make_room(users);
    if (direction > 0) return ++users[number] == 1;
    return --users[number] == 0 && users.erase(number) != 0;
  };
  int64_t pages = changes_hands(first) ? 1 : 0;
  if (further > 0) pages += static_cast<int64_t>(further) - (changes_hands(first + further) ? 0 : 1);
  return direction * (pages * page - allocation.bytes);
}

void Ledger::count_host_visible(Kind kind, int64_t bytes) {
  Counts& counts = state_.counts;
  if (kind == Kind::Managed) counts.peak_managed = std::max(counts.peak_managed, state_.managed += bytes);
  if (kind == Kind::Pinned) counts.peak_pinned = std::max(counts.peak_pinned, state_.pinned += bytes);
}

// Returns whether a pool refused by itself. One that fails right after the driver or another pool did has
// only passed that failure on.
bool Ledger::count_failure(const trace::Acquire& call) {
  constexpr size_t kMostFailingThreads = 1024;
  std::map<uint32_t, trace::PoolId>& failing = state_.failing_threads;
  if (failing.size() >= kMostFailingThreads) failing.clear();
  const trace::PoolId pool = call.space == Space::Block ? call.pool : 0;
  if (call.lacked_memory()) {
    const trace::PoolId before = std::exchange(failing.try_emplace(state_.thread, pool).first->second, pool);
    if (pool != 0 && before == pool) ++state_.counts.pool_failures;
    if (pool != 0) return before == pool;
  }
  if (call.space == Space::Block) return false;
  ++state_.counts.failures;
  if (!call.lacked_memory()) ++state_.counts.invalid_requests;
  if (call.outcome == trace::Outcome::Refused) ++state_.counts.refusals;
  return false;
}

// Imported memory has a holder, but is its exporter's allocation and so is in no count.
void Ledger::acquire_import(const trace::Acquire& call) {
  LiveSet* const live = call.space == Space::Block ? nullptr : live_in(call.space, 0);
  if (call.space == Space::Physical && call.bytes == 0) state_.unmapped_imports[call.address] = call;
  if (call.bytes == 0 || (live == nullptr && call.space != Space::Physical)) return;
  if (live != nullptr && live->find(call.address) != nullptr) release_unseen(*live, call.address);
  const HolderId id = find_holder(
      call.device, {.stack = call.stack, .kind = Kind::Imported, .context = call.context, .api = call.api});
  const Allocation allocation{bounded(call.bytes), id, static_cast<uint16_t>(call.device)};
  live != nullptr ? live->insert(call.address, allocation) : add_physical(call.address, allocation);
  state_.accounts[call.device].take(holder(allocation), {allocation.bytes, 1}, state_.now);
}

void Ledger::give_back(Allocation allocation, uint64_t address) { give_back_inline(allocation, address); }

// The allocation has gone without a free, as shows when its address is given out again.
void Ledger::release_unseen(LiveSet& live, uint64_t address) {
  const Allocation allocation = *live.find(address);
  live.erase(address);
  give_back(allocation, address);
  if (const trace::PoolId pool = holder(allocation).segment_of)
    segment_is_gone(Range::of(address, allocation.bytes), pool);
}

// Memory that failed to become resident does not count, until a later attempt succeeds.
void Ledger::make_resident(const trace::Operation& call) {
  const Allocation* const allocation = state_.addresses.find(call.subject);
  if (!call.failed()) {
    if (state_.not_resident.erase(call.subject) != 0 && allocation == nullptr)
      acquire({call, call.subject, Space::Address, Layer::Driver, Memory::Device, call.target});
    return;
  }
  if (!call.lacked_memory()) return;
  if (allocation != nullptr) {
    if (allocation->device != call.device || !is_requested(holder_of(*allocation).kind)) return;
    release_unseen(state_.addresses, call.subject);
  }
  state_.not_resident[call.subject] = call;
}

void Ledger::account_for(const trace::Operation& call) {
  using trace::Action;
  if (call.lacked_memory()) ++state_.counts.failures;
  if (call.action == Action::MakeResident) make_resident(call);
  if (call.failed()) return;
  if (call.action == Action::CreateContext && !state_.teardowns.empty()) forget_teardowns();
  if (call.action == Action::DestroyContext && call.subject != 0) destroy_context(call.subject);
  if (call.action == Action::RetainHandle) retain_physical(call.subject, call.value);
  if (call.action == Action::ShutDown) shut_down();
  if (call.action == Action::FreeBlocks) free_blocks(call.pool, Range::of(call.subject, call.bytes));
  if (call.action == Action::UsePrivatePool) state_.private_pools[{call.pool, call.subject}] = call;
  if (call.action == Action::ReleasePrivatePool) state_.private_pools.erase({call.pool, call.subject});
}

void Ledger::destroy_context(uint64_t context) {
  for (trace::DeviceId device = 0; device < state_.accounts.size(); ++device) {
    Account& account = state_.accounts[device];
    for (const Holding& holding : account.snapshot(state_.now).holdings) {
      Holder& held = account.holder(holding.holder);
      if (held.context != context) continue;
      const auto teardown = state_.teardowns.try_emplace(device, LedgerState::Teardown{account.levels(), {}});
      if (!teardown.first->second.is_shutdown) teardown.first->second.holdings.push_back(holding);
      if (is_measured(held.kind)) account.give_back(held, holding.tally, state_.now);
    }
  }
  for (LiveSet* live : {&state_.addresses, &state_.objects, &state_.registrations}) {
    std::vector<std::pair<uint64_t, Allocation>> freed;
    for (const auto& entry : live->table()) {
      if (holder_of(entry.second).context == context) freed.emplace_back(entry);
    }
    for (const auto& [address, allocation] : freed) {
      live->erase(address);
      give_back(allocation, address);
    }
  }
}

void Ledger::shut_down() {
  for (trace::DeviceId device = 0; device < state_.accounts.size(); ++device) {
    Snapshot all = state_.accounts[device].snapshot(state_.now);
    state_.teardowns.try_emplace(device, LedgerState::Teardown{all.levels, std::move(all.holdings), true});
  }
}

// The program goes on, so the teardown was not its end, and blocks in the segments that went have lost them.
void Ledger::forget_teardowns() {
  state_.teardowns.clear();
  segment_is_gone({0, UINT64_MAX});
}

void Ledger::finish(bool has_ended) {
  for (Account& account : state_.accounts) account.finish(state_.now);
  if (!has_ended) return;
  for (const auto& [device, teardown] : state_.teardowns) {
    Account& account = state_.accounts[device];
    for (const Holding& holding : account.snapshot(state_.now).holdings) {
      if (teardown.is_shutdown) account.amend(account.holder(holding.holder), -holding.tally);
    }
    for (const Holding& holding : teardown.holdings)
      account.amend(account.holder(holding.holder), holding.tally);
    const auto by_kind = account.levels().by_kind;
    account.adjust() = teardown.before;
    account.adjust().by_kind = by_kind;
  }
}

}  // namespace vramtrace::ledger
