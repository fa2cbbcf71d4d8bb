#include "core/ledger/patterns/fragments.h"

namespace vramtrace::ledger {

void Fragments::examine(const trace::Acquire& call) {
  const int64_t unused = row(ledger_.books()[call.device].levels().rows(), Row::Cache);
  if (unused < bounded(call.bytes)) return;
  const auto [entry, added] = by_place_.try_emplace(traits_.place(call.stack), Fragmentation{call, unused});
  if (!added) return;

  Fragmentation& found = entry->second;
  const auto tensors = ledger_.live(call.device, Use::Tensor);
  auto tensor = tensors.begin();
  std::map<HolderId, Tally> pins;
  for (const auto& [start, segment] : ledger_.live(call.device, Use::Segment)) {
    const uint64_t end = start + segment.bytes;
    while (tensor != tensors.end() && tensor->first < start) ++tensor;
    const auto first = tensor;
    uint64_t free_from = start;
    int64_t used = 0;
    const auto gap_until = [&](uint64_t address) {
      found.largest_gap =
          std::max(found.largest_gap.value_or(0), bounded(address - std::min(address, free_from)));
    };
    for (; tensor != tensors.end() && tensor->first < end; ++tensor) {
      gap_until(tensor->first);
      free_from = tensor->first + tensor->second.bytes;
      used += tensor->second.bytes;
    }
    gap_until(end);
    if (used == 0 || used > segment.bytes / 2) continue;
    found.pinned += segment.bytes;
    for (auto pin = first; pin != tensor; ++pin) {
      pins[pin->second.holder].bytes += pin->second.bytes;
      ++pins[pin->second.holder].count;
    }
  }
  for (const auto& [holder, tally] : pins) found.pins.push_back({holder, tally});
}

}  // namespace vramtrace::ledger
