#include "core/analyses/largest_tensors.h"

namespace vramtrace::analyses {

void LargestTensors::keep_largest(std::vector<Entry>& entries) {
  std::ranges::sort(entries, std::greater{},
                    [](const Entry& entry) { return std::pair(entry.bytes, entry.address); });
  entries.resize(std::min(entries.size(), kMost));
}

void LargestTensors::add(Allocation allocation, HolderId holder, uint64_t address, trace::StringId shape) {
  make_room(state_.live);
  state_.live[address] = {allocation.asked_for(),
                          allocation.device,
                          holder,
                          shape,
                          process_.accounts()[allocation.device].epoch(),
                          address};
}

// Returns its shape.
trace::StringId LargestTensors::remove(Allocation allocation, uint64_t address) {
  const auto found = state_.live.find(address);
  if (found == state_.live.end()) return 0;
  const Entry entry = found->second;
  state_.live.erase(found);
  const Account& account = process_.accounts()[allocation.device];
  for (const Mark mark : kFollowed) {
    const uint64_t epoch = account.epoch_of(mark);
    if (epoch <= entry.epoch) continue;
    Gone& gone = state_.gone[{allocation.device, static_cast<size_t>(mark)}];
    if (std::exchange(gone.epoch, epoch) != epoch) gone.entries.clear();
    gone.entries.push_back(entry);
    if (gone.entries.size() > 2 * kMost) keep_largest(gone.entries);
  }
  return entry.shape;
}

void LargestTensors::on(const Moving& event) {
  const trace::StringId shape =
      is_large(event.allocation, event.from) ? remove(event.allocation, event.address) : 0;
  if (is_large(event.allocation, event.to)) add(event.allocation, event.to_id, event.address, shape);
}

void LargestTensors::on(const trace::Operation& call) {
  if (call.action != trace::Action::ShutDown) return;
  for (trace::DeviceId device = 0; device < process_.accounts().size(); ++device)
    state_.at_shutdown[device] = live_before(device, UINT64_MAX);
}

std::vector<LargestTensors::Entry> LargestTensors::live_before(trace::DeviceId device, uint64_t epoch) const {
  std::vector<Entry> entries;
  for (const auto& [address, entry] : state_.live) {
    if (entry.device == device && entry.epoch < epoch) entries.push_back(entry);
  }
  keep_largest(entries);
  return entries;
}

std::vector<LargestTensors::Entry> LargestTensors::at(trace::DeviceId device,
                                                      std::optional<Mark> mark) const {
  if (!mark)
    return state_.at_shutdown.contains(device) ? state_.at_shutdown.at(device)
                                               : live_before(device, UINT64_MAX);
  const uint64_t epoch = process_.accounts()[device].epoch_of(*mark);
  std::vector<Entry> entries = live_before(device, epoch);
  const auto gone = state_.gone.find({device, static_cast<size_t>(*mark)});
  if (gone != state_.gone.end() && gone->second.epoch == epoch)
    entries.insert(entries.end(), gone->second.entries.begin(), gone->second.entries.end());
  keep_largest(entries);
  return entries;
}

void LargestTensors::transfer(trace::Archive& archive) {
  archive.transfer(state_);
  const auto check = [&](trace::DeviceId device, const Entry& entry) {
    archive.require(process_.ledger.has_holders(device, {{entry.holder}}));
  };
  for (const auto& [address, entry] : state_.live) check(entry.device, entry);
  for (const auto& [key, gone] : state_.gone) {
    for (const Entry& entry : gone.entries) check(key.first, entry);
  }
  for (const auto& [device, entries] : state_.at_shutdown) {
    for (const Entry& entry : entries) check(device, entry);
  }
}

extern const Analysis kLargestTensors{"largest-tensors 1", track<LargestTensors>};

}  // namespace vramtrace::analyses
