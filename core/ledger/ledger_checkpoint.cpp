// The ledger's section of a checkpoint. Reading checks whatever a replay would use as an index.
#include "core/ledger/ledger.h"
#include "core/trace/archive.h"

namespace vramtrace::ledger {

void Ledger::transfer(trace::Archive& archive) {
  archive.transfer(state_);
  if (!archive.is_reading()) return;
  // The program may have come to further devices and pools since.
  archive.require(state_.accounts.size() <= definitions_.devices.size() &&
                  state_.blocks.size() <= definitions_.pools.size());
  state_.accounts.resize(definitions_.devices.size());
  state_.blocks.resize(definitions_.pools.size());

  const auto check = [&](const Allocation& allocation) {
    archive.require(allocation.device < state_.accounts.size() &&
                    allocation.holder < state_.accounts[allocation.device].holders().size() &&
                    allocation.bytes > 0 && allocation.bytes == bounded(allocation.bytes));
    archive.require(allocation.rounded == Allocation::Rounded::No ||
                    std::has_single_bit(definitions_.devices[allocation.device].page_bytes));
  };
  const auto check_all = [&](const LiveSet& live) {
    for (const auto& [address, allocation] : live.table()) check(allocation);
  };
  for (const LiveSet* live : {&state_.addresses, &state_.objects, &state_.registrations}) check_all(*live);
  std::ranges::for_each(state_.blocks, check_all);
  for (const auto& [number, physical] : state_.physicals) check(physical.allocation);
  for (const auto& [device, teardown] : state_.teardowns)
    archive.require(has_holders(device, teardown.holdings));
  for (const auto& [key, segment] : state_.segments.all()) {
    archive.require(key == SegmentTable::key_of(segment) && segment.begin < segment.end &&
                    segment.end - segment.begin <= static_cast<uint64_t>(bounded(UINT64_MAX)) &&
                    std::abs(segment.used / 1024) <= bounded(UINT64_MAX) &&
                    has_holders(segment.device, {{segment.when_idle}, {segment.when_split}}));
  }

  for (trace::DeviceId device = 0; device < state_.accounts.size(); ++device) {
    for (HolderId id = 0; const Holder& held : state_.accounts[device].holders())
      holder_ids_[key_of(device, held)] = id++;
  }
}

}  // namespace vramtrace::ledger
