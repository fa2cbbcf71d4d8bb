// The largest single tensors, with their shapes, at the instants that the accounts mark and at the end.
//
// Like a holder, a tensor is not copied when a mark is set, but only if it goes or changes while the mark
// stands.
#pragma once

#include "core/analyses/analysis.h"

namespace vramtrace::analyses {

class LargestTensors final : public Tracker {
 public:
  struct Entry {
    int64_t bytes = 0;
    trace::DeviceId device = 0;
    HolderId holder = 0;
    trace::StringId shape = 0;
    uint64_t epoch = 0;  // A mark of a later epoch was set while it was live.
    uint64_t address = 0;

    VRAMTRACE_MEMBERS(bytes, device, holder, shape, epoch, address)
  };

  using Tracker::Tracker;

  void on(const Taking& event) {
    if (is_large(event.allocation, event.holder))
      add(event.allocation, event.allocation.holder, event.call.address, event.call.shape);
  }
  void on(const GivingBack& event) {
    if (!is_large(event.allocation, event.holder)) return;
    // The account looks for a peak only when it falls, which it is about to do.
    process_.ledger.accounts()[event.allocation.device].settle();
    remove(event.allocation, event.address);
  }
  void on(const Moving& event);
  void on(const trace::Operation& call);
  void transfer(trace::Archive& archive) override;

  // Without a mark it is at the end. The largest comes first.
  std::vector<Entry> at(trace::DeviceId device, std::optional<Mark> mark) const;

 private:
  static constexpr int64_t kSmallest = kMiB;
  static constexpr size_t kMost = 10;
  static constexpr std::array kFollowed{Mark::Footprint, Mark::Need, Mark::Failure};

  // Those that were live at one mark, and have gone since.
  struct Gone {
    uint64_t epoch = 0;
    std::vector<Entry> entries;

    VRAMTRACE_MEMBERS(epoch, entries)
  };

  static bool is_large(Allocation allocation, const Holder& holder) {
    return allocation.bytes >= kSmallest && holder.kind == Kind::Tensor;
  }
  static void keep_largest(std::vector<Entry>& entries);
  void add(Allocation allocation, HolderId holder, uint64_t address, trace::StringId shape);
  trace::StringId remove(Allocation allocation, uint64_t address);
  std::vector<Entry> live_before(trace::DeviceId device, uint64_t epoch) const;

  struct State {
    NumberMap<uint64_t, Entry> live;                          // By address.
    std::map<std::pair<trace::DeviceId, size_t>, Gone> gone;  // By device and mark.
    std::map<trace::DeviceId, std::vector<Entry>> at_shutdown;

    VRAMTRACE_MEMBERS(live, gone, at_shutdown)
  } state_;
};

}  // namespace vramtrace::analyses
