// The rules of docs/ledger.md, as plainly as they can be put: one list of what is held, and every figure
// worked out from it afresh. It shares no code with the ledger.
#pragma once

#include <algorithm>
#include <list>
#include <optional>

#include "core/model/levels.h"
#include "tests/unit/random_events.h"

namespace vramtrace::testing {

class PlainLedger {
 public:
  using Kind = model::Kind;
  using Owner = std::tuple<trace::StackId, Kind, uint64_t>;       // With its context.
  using Holdings = std::map<Owner, std::pair<int64_t, int64_t>>;  // Bytes and count.
  using Kinds = std::set<Kind>;

  struct Block {
    trace::DeviceId device;
    Owner owner;
    int64_t bytes;
    std::optional<trace::Space> space;  // None for memory that has no allocation call.
    uint64_t address = 0;
    int references = 1;  // Of physical memory, with the addresses at which it is mapped.
    std::set<uint64_t> mapped_at;
    bool was_freed = false;

    bool contains(const Block& other) const {
      return device == other.device && address <= other.address &&
             other.address + other.bytes <= address + bytes;
    }

    Kind kind() const { return std::get<Kind>(owner); }
  };

  static inline const Kinds kRequested{Kind::Allocation, Kind::PoolAllocation, Kind::GraphAllocation,
                                       Kind::Segment, Kind::PoolTensor};
  static inline const Kinds kTensors{Kind::Tensor, Kind::PoolTensor, Kind::UnbackedTensor};
  static inline const Kinds kDemand{Kind::Allocation, Kind::PoolAllocation, Kind::GraphAllocation,
                                    Kind::Tensor, Kind::PoolTensor};

  void advance(trace::Ticks /*now*/, uint32_t /*thread*/) {}

  void on(const trace::Acquire& call) {
    failures += call.failed() && call.layer != trace::Layer::Block ? 1 : 0;
    if (call.failed() || call.memory == trace::Memory::Reserved) return;
    const bool is_imported = call.memory == trace::Memory::Imported;
    if (!is_imported) torn_down_.clear();
    remove([&](const Block& block) { return block.space == call.space && block.address == call.address; });
    note_lost_segments();
    const Kind kind = kind_of(call);
    add({call.device,
         {call.stack, kind, call.context},
         static_cast<int64_t>(call.bytes),
         call.space,
         call.address});
    if (is_imported) return;
    const bool is_block = call.space == trace::Space::Block;
    ++(is_block ? tensors : allocations);
    if (!is_block) allocated_bytes += call.bytes;
    if (Block* const parent = is_block ? parent_of(blocks_.back()) : nullptr) {
      std::get<Kind>(parent->owner) = Kind::Segment;
      std::get<Kind>(blocks_.back().owner) = Kind::Tensor;
    }
  }

  void on(const trace::Release& call) {
    for (Block& block : blocks_) {
      if (call.failed() || block.space != call.space || block.address != call.address) continue;
      if (--block.references == 0 && block.space != trace::Space::Block && block.kind() != Kind::Imported &&
          !std::exchange(block.was_freed, true))
        ++frees;
    }
    remove_unused();
  }

  void on(const trace::Map& call) {
    for (Block& block : blocks_) {
      if (!call.failed() && block.space == trace::Space::Physical && block.address == call.handle)
        block.mapped_at.insert(call.address);
    }
  }

  void on(const trace::Unmap& call) {
    if (call.failed()) return;
    for (Block& block : blocks_)
      std::erase_if(block.mapped_at,
                    [&](uint64_t at) { return call.address <= at && at < call.address + call.bytes; });
    remove_unused();
  }

  void on(const trace::Operation& call) {
    if (call.failed()) return;
    if (call.action == trace::Action::CreateContext) torn_down_.clear();
    note_lost_segments();
    if (call.action == trace::Action::DestroyContext) {
      torn_down_.splice(torn_down_.end(),
                        remove([&](const Block& block) { return std::get<2>(block.owner) == call.subject; }));
    }
    if (call.action != trace::Action::RetainHandle) return;
    for (Block& block : blocks_) {
      if (block.space == trace::Space::Physical && block.address == call.subject) ++block.references;
    }
  }

  void on(const trace::Reserve& reserve) {
    Device& device = devices_[reserve.device];
    (reserve.layer == trace::Layer::Pool ? device.pools : device.graphs) =
        static_cast<int64_t>(reserve.bytes);
  }

  void on(const trace::Reading& reading) {
    constexpr Kind kKinds[] = {Kind::Context, Kind::Code, Kind::LocalMemory, Kind::Streams, Kind::Graphs};
    Device& device = devices_[reading.device];
    const int64_t gap = static_cast<int64_t>(reading.footprint) - footprint(reading.device) +
                        device.unexplained + device.imported;
    device.imported = std::clamp<int64_t>(gap, 0, bytes(reading.device, {Kind::Imported}));
    const int64_t growth = gap - device.imported - device.unexplained;
    if (reading.bracket == trace::Bracket::Closes)
      add({reading.device,
           {reading.stack, kKinds[static_cast<int>(reading.cost) - 1], reading.context},
           growth});
    else
      device.unexplained += growth;
  }

  void on(const trace::Phase& /*phase*/) {}

  // What is live at the end is what was live before the contexts were torn down.
  void finish() { blocks_.splice(blocks_.end(), torn_down_); }

  Holdings holdings(trace::DeviceId device) const {
    Holdings all;
    for (const Block& block : blocks_) {
      if (block.device != device) continue;
      all[block.owner].first += block.bytes;
      ++all[block.owner].second;
    }
    return all;
  }

  int64_t bytes(trace::DeviceId device, const Kinds& kinds) const {
    int64_t sum = 0;
    for (const Block& block : blocks_)
      sum += block.device == device && kinds.contains(block.kind()) ? block.bytes : 0;
    return sum;
  }

  int64_t footprint(trace::DeviceId device) const {
    constexpr auto kPage = static_cast<int64_t>(Story::kPageBytes);
    std::set<uint64_t> pages;
    int64_t sum = 0;
    for (const Block& block : blocks_) {
      if (block.device != device || (block.kind() != Kind::Allocation && block.kind() != Kind::Segment))
        continue;
      if (block.space == trace::Space::Address) {
        for (uint64_t page = block.address / kPage; page * kPage < block.address + block.bytes; ++page)
          pages.insert(page);
      } else {
        sum += block.bytes > kPage / 2 ? (block.bytes + kPage - 1) / kPage * kPage : block.bytes;
      }
    }
    const auto& [pools, graphs, unexplained, imported] = devices_[device];
    return sum + static_cast<int64_t>(pages.size()) * kPage + graphs + unexplained + imported +
           std::max(pools, bytes(device, {Kind::PoolAllocation, Kind::PoolTensor})) +
           bytes(device, {Kind::Context, Kind::Code, Kind::LocalMemory, Kind::Streams, Kind::Graphs});
  }

  int64_t unused_cache(trace::DeviceId device) const {
    int64_t sum = 0;
    for (const std::list<Block>* list : {&blocks_, &torn_down_}) {
      for (const Block& segment : *list) {
        if (segment.device != device || segment.kind() != Kind::Segment) continue;
        sum += segment.bytes;
        for (const Block& block : blocks_) {
          if (block.space == trace::Space::Block && block.address == segment.address)
            sum -= std::min(block.bytes, segment.bytes);
        }
      }
    }
    return sum;
  }

  int64_t unexplained(trace::DeviceId device) const { return devices_[device].unexplained; }

  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t allocated_bytes = 0;
  uint64_t tensors = 0;
  uint64_t failures = 0;

 private:
  struct Device {
    int64_t pools = 0;
    int64_t graphs = 0;
    int64_t unexplained = 0;
    int64_t imported = 0;
  };

  static Kind kind_of(const trace::Acquire& call) {
    if (call.memory == trace::Memory::Imported) return Kind::Imported;
    if (call.memory != trace::Memory::Device)
      return call.memory == trace::Memory::Managed ? Kind::Managed : Kind::Pinned;
    switch (call.layer) {
      case trace::Layer::Driver: return Kind::Allocation;
      case trace::Layer::Pool:
        return Story::is_in_pools_binary(call.stack) ? Kind::PoolTensor : Kind::PoolAllocation;
      case trace::Layer::Graph: return Kind::GraphAllocation;
      default: return Kind::UnbackedTensor;
    }
  }

  void add(const Block& block) { blocks_.push_back(block); }

  template <class Test>
  std::list<Block> remove(Test goes) {
    std::list<Block> removed;
    std::copy_if(blocks_.begin(), blocks_.end(), std::back_inserter(removed), goes);
    blocks_.remove_if(goes);
    for (trace::DeviceId id = 0; id < devices_.size(); ++id)
      devices_[id].imported = std::min(devices_[id].imported, bytes(id, {Kind::Imported}));
    return removed;
  }

  void remove_unused() {
    remove([](const Block& block) { return block.references == 0 && block.mapped_at.empty(); });
    note_lost_segments();
  }

  // A story's blocks lie only among plain allocations. Those of a last teardown still count.
  Block* parent_of(const Block& block) {
    for (std::list<Block>* list : {&blocks_, &torn_down_}) {
      for (Block& other : *list) {
        if (other.space == trace::Space::Address && other.contains(block)) return &other;
      }
    }
    return nullptr;
  }

  void note_lost_segments() {
    for (Block& block : blocks_) {
      if (block.kind() == Kind::Tensor && parent_of(block) == nullptr)
        std::get<Kind>(block.owner) = Kind::UnbackedTensor;
    }
  }

  std::list<Block> blocks_;
  std::list<Block> torn_down_;
  std::array<Device, Story::kDevices + 1> devices_;
};

}  // namespace vramtrace::testing
