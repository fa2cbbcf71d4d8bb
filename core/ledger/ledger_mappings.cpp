// Physical memory, its handles and the addresses at which it is mapped.
#include "core/ledger/ledger.h"

namespace vramtrace::ledger {

void Ledger::add_physical(uint64_t handle, Allocation allocation) {
  const uint64_t number = state_.physicals.empty() ? 0 : state_.physicals.rbegin()->first + 1;
  state_.physicals[number] = {allocation};
  state_.handles[handle] = number;
}

void Ledger::retain_physical(uint64_t handle, uint64_t address) {
  auto mapping = state_.mappings.upper_bound(address);
  if (mapping == state_.mappings.begin() || address - (--mapping)->first >= mapping->second.bytes) return;
  const uint64_t number = mapping->second.physical;
  const auto physical = state_.physicals.find(number);
  if (physical == state_.physicals.end()) return;
  ++physical->second.handles;
  state_.handles[handle] = number;
}

std::optional<Allocation> Ledger::release_physical(uint64_t handle) {
  state_.unmapped_imports.erase(handle);
  const auto entry = state_.handles.find(handle);
  if (entry == state_.handles.end()) return std::nullopt;
  const uint64_t number = entry->second;
  const auto found = state_.physicals.find(number);
  if (found == state_.physicals.end() || --found->second.handles > 0) return std::nullopt;
  Physical& physical = found->second;
  const bool was_released = std::exchange(physical.was_released, true);
  const Allocation allocation = physical.allocation;
  state_.handles.erase(handle);
  drop_if_unused(number);
  return was_released ? std::nullopt : std::optional(allocation);
}

void Ledger::drop_if_unused(uint64_t physical) {
  const auto found = state_.physicals.find(physical);
  if (found->second.handles > 0 || found->second.mappings > 0) return;
  give_back(found->second.allocation, 0);
  state_.physicals.erase(found);
}

void Ledger::account_for(const trace::Map& call) {
  if (call.failed()) return;
  if (auto import = state_.unmapped_imports.extract(call.handle)) {
    import.mapped().bytes = call.bytes;
    acquire_import(import.mapped());
  }
  const auto handle = state_.handles.find(call.handle);
  if (handle == state_.handles.end()) return;
  const auto physical = state_.physicals.find(handle->second);
  if (physical == state_.physicals.end() ||
      !state_.mappings.try_emplace(call.address, LedgerState::Mapping{call.bytes, physical->first}).second)
    return;
  ++physical->second.mappings;
  if (state_.accounts[physical->second.allocation.device].levels()[Kind::UnbackedTensor] != 0)
    back_blocks_in(Range::of(call.address, call.bytes));
}

// One call may cover several mappings.
void Ledger::account_for(const trace::Unmap& call) {
  if (call.failed()) return;
  bool had_segment = false;
  for (auto mapping = state_.mappings.lower_bound(call.address);
       mapping != state_.mappings.end() && mapping->first - call.address < call.bytes;
       mapping = state_.mappings.erase(mapping)) {
    const auto physical = state_.physicals.find(mapping->second.physical);
    if (physical == state_.physicals.end()) continue;
    had_segment |= holder_of(physical->second.allocation).segment_of != 0;
    --physical->second.mappings;
    drop_if_unused(physical->first);
  }
  if (had_segment) segment_is_gone(Range::of(call.address, call.bytes));
}

}  // namespace vramtrace::ledger
