// How much one process holds on one device, and the rows that add up to its footprint.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/trace/members.h"

namespace vramtrace::model {

enum class Row : uint8_t {
  Tensors,
  Cache,
  Allocations,
  PoolUnused,
  Graphs,
  Rounding,
  Context,
  Code,
  LocalMemory,
  Streams,
  ManagedPages,
  Imported,
  Unexplained,
};
constexpr size_t kRows = 13;
using Rows = std::array<int64_t, kRows>;

constexpr int64_t row(const Rows& rows, Row which) { return rows[static_cast<size_t>(which)]; }

struct RowName {
  std::string_view key;
  std::string_view title;
};
constexpr std::array<RowName, kRows> kRowNames{{
    {"tensors", "tensors"},
    {"cache", "unused cache"},
    {"allocations", "allocations"},
    {"pool_unused", "unused pool memory"},
    {"graphs", "graph memory"},
    {"rounding", "page rounding"},
    {"context", "context"},
    {"code", "code"},
    {"local_memory", "kernel local memory"},
    {"streams", "streams"},
    {"managed", "managed pages"},
    {"imported", "imported memory"},
    {"unexplained", "unexplained"},
}};

// What a holder's bytes are. A tensor is any pool's block that is not itself a segment. Checkpoints store
// these by number, so only append.
enum class Kind : uint8_t {
  Allocation,
  PoolAllocation,   // It came from one of the driver's own pools.
  GraphAllocation,  // It was requested during a capture, and costs what the driver reserves for graphs.
  Segment,          // An allocation that a pool deals out.
  Tensor,
  PoolTensor,  // A pool allocation that a pool passes on as it is.
  Managed,
  Pinned,
  Context,
  Code,
  LocalMemory,
  Streams,
  Graphs,
  PoolSegment,     // A pool allocation that a pool deals out.
  NestedSegment,   // One pool's block that another deals out.
  UnbackedTensor,  // It lies in no device memory of the ledger's: that was unmapped, or is managed.
  Imported,        // Another process or API allocated it.
  // The rest are a pool's unused cache, by why the pool has it.
  IdleCache,     // Segments with no block in them.
  SplitCache,    // What is free in segments that live blocks keep from being given back.
  PrivateCache,  // What is free in a private pool, such as a graph's, which serves no other request.
  DelayedFree,   // Freed blocks that work on another stream may still be using.
};
constexpr Kind last_value(Kind /*any*/) { return Kind::DelayedFree; }
constexpr size_t kKinds = static_cast<size_t>(last_value(Kind())) + 1;

struct KindTraits {
  enum Flag : uint8_t {
    kRequested = 1,  // The driver was asked for this device memory.
    kBlock = 2,      // A pool dealt it out, and the driver never heard of it.
    kTensor = 4,
    kDemand = 8,     // The program is using it, on the device.
    kMeasured = 16,  // No call allocates it, so it is known only from readings.
    kCache = 32,
  };

  std::string_view key;
  std::optional<Row> row;  // The row whose holders it is listed among, if any.
  uint8_t flags = 0;
};

constexpr std::array<KindTraits, kKinds> kKindTraits = [] {
  using enum KindTraits::Flag;
  return std::array<KindTraits, kKinds>{{
      {"allocation", Row::Allocations, kRequested | kDemand},
      {"pool_allocation", Row::Allocations, kRequested | kDemand},
      {"graph_allocation", {}, kRequested | kDemand},
      {"segment", {}, kRequested},
      {"tensor", Row::Tensors, kBlock | kTensor | kDemand},
      {"pool_tensor", Row::Tensors, kRequested | kTensor | kDemand},
      {"managed"},
      {"pinned"},
      {"context", Row::Context, kMeasured},
      {"code", Row::Code, kMeasured},
      {"local_memory", Row::LocalMemory, kMeasured},
      {"streams", Row::Streams, kMeasured},
      {"graphs", Row::Graphs, kMeasured},
      {"segment", {}, kRequested},
      {"nested_segment", {}, kBlock},
      {"unbacked_tensor", {}, kBlock | kTensor},
      {"imported"},
      {"idle_cache", Row::Cache, kCache},
      {"split_cache", Row::Cache, kCache},
      {"private_cache", Row::Cache, kCache},
      {"delayed_free", Row::Cache, kCache},
  }};
}();

constexpr const KindTraits& traits(Kind kind) { return kKindTraits[static_cast<size_t>(kind)]; }
constexpr bool is_requested(Kind kind) { return (traits(kind).flags & KindTraits::kRequested) != 0; }
constexpr bool is_block(Kind kind) { return (traits(kind).flags & KindTraits::kBlock) != 0; }
constexpr bool is_tensor(Kind kind) { return (traits(kind).flags & KindTraits::kTensor) != 0; }
constexpr bool is_demand(Kind kind) { return (traits(kind).flags & KindTraits::kDemand) != 0; }
constexpr bool is_measured(Kind kind) { return (traits(kind).flags & KindTraits::kMeasured) != 0; }
constexpr bool is_cache(Kind kind) { return (traits(kind).flags & KindTraits::kCache) != 0; }
constexpr bool is_uncached(Kind kind) { return is_requested(kind) && is_demand(kind) && !is_tensor(kind); }
constexpr bool is_on_device(Kind kind) { return traits(kind).row.has_value(); }
constexpr bool is_host_visible(Kind kind) { return kind == Kind::Managed || kind == Kind::Pinned; }
constexpr bool is_counted_apart(Kind kind) { return is_host_visible(kind) || kind == Kind::Imported; }
// True of the memory that a call of this process allocated.
constexpr bool is_allocated(Kind kind) {
  return (traits(kind).flags & (KindTraits::kMeasured | KindTraits::kCache)) == 0 && kind != Kind::Imported;
}

struct Levels {
  std::array<int64_t, kKinds> by_kind{};
  int64_t pool_reserve = 0;
  int64_t graph_reserve = 0;
  int64_t rounding = 0;
  int64_t managed_pages = 0;
  int64_t unexplained = 0;  // As of the last reading.
  bool measured = false;    // There was a reading.
  bool estimate = false;    // It was device-wide.
  int64_t imported = 0;     // The part of the imported memory that the driver counts in this footprint.

  VRAMTRACE_MEMBERS(by_kind, pool_reserve, graph_reserve, rounding, managed_pages, unexplained, measured,
                    estimate, imported)

  bool operator==(const Levels&) const = default;

  int64_t& operator[](Kind kind) { return by_kind[static_cast<size_t>(kind)]; }
  int64_t operator[](Kind kind) const { return by_kind[static_cast<size_t>(kind)]; }

  template <class... Kinds>
  int64_t sum(Kinds... kinds) const {
    return ((*this)[kinds] + ...);
  }

  int64_t plain() const { return sum(Kind::Allocation, Kind::Segment); }
  int64_t pooled() const { return sum(Kind::PoolAllocation, Kind::PoolTensor, Kind::PoolSegment); }
  int64_t segments() const { return sum(Kind::Segment, Kind::PoolSegment); }
  int64_t tensors() const { return sum(Kind::Tensor, Kind::PoolTensor, Kind::UnbackedTensor); }

  // What the program asked the driver for.
  int64_t requested() const { return plain() + pooled() + (*this)[Kind::GraphAllocation]; }

  // The part of that which no pool deals out.
  int64_t uncached() const { return sum(Kind::Allocation, Kind::PoolAllocation, Kind::GraphAllocation); }

  // What the program is using, which has its tensors in place of the segments around them.
  int64_t demand() const { return uncached() + sum(Kind::Tensor, Kind::PoolTensor); }

  int64_t explained() const {
    return plain() + std::max(pool_reserve, pooled()) + graph_reserve + rounding + managed_pages + imported +
           sum(Kind::Context, Kind::Code, Kind::LocalMemory, Kind::Streams, Kind::Graphs);
  }
  // What pools, the driver's own among them, hold beyond their blocks.
  int64_t unused() const {
    return std::max<int64_t>(segments() - (*this)[Kind::Tensor], 0) +
           std::max<int64_t>(pool_reserve - pooled(), 0);
  }
  int64_t footprint() const { return explained() + unexplained; }
  // What a device-wide reading leaves unexplained is mostly other processes'.
  int64_t own_footprint() const { return estimate ? explained() : footprint(); }

  Rows rows() const {
    // Tensors can exceed their segments only where the same memory is mapped twice, or a free went unseen.
    const int64_t in_segments = std::min((*this)[Kind::Tensor], segments());
    return {in_segments + (*this)[Kind::PoolTensor],
            segments() - in_segments,
            sum(Kind::Allocation, Kind::PoolAllocation),
            std::max<int64_t>(pool_reserve - pooled(), 0),
            graph_reserve + (*this)[Kind::Graphs],
            rounding,
            (*this)[Kind::Context],
            (*this)[Kind::Code],
            (*this)[Kind::LocalMemory],
            (*this)[Kind::Streams],
            managed_pages,
            imported,
            unexplained};
  }
};

struct Tally {
  int64_t bytes = 0;
  int64_t count = 0;
  int64_t slack = 0;  // The part of `bytes` that a pool added to what was asked for.

  VRAMTRACE_MEMBERS(bytes, count, slack)

  bool operator==(const Tally&) const = default;
  Tally operator-() const { return {-bytes, -count, -slack}; }
  Tally& operator+=(const Tally& more) {
    return *this = {bytes + more.bytes, count + more.count, slack + more.slack};
  }
};

using HolderId = uint32_t;

struct Holding {
  HolderId holder = 0;
  Tally tally;

  VRAMTRACE_MEMBERS(holder, tally)
};

// The highest of each figure over some stretch, each at its own moment.
struct Heights {
  int64_t footprint = 0;
  int64_t requested = 0;
  int64_t tensors = 0;

  VRAMTRACE_MEMBERS(footprint, requested, tensors)

  bool operator==(const Heights&) const = default;

  void raise(const Heights& other) {
    footprint = std::max(footprint, other.footprint);
    requested = std::max(requested, other.requested);
    tensors = std::max(tensors, other.tensors);
  }
};

// The bound is larger than any device, and small enough that no sum of sizes that a file can hold overflows.
constexpr int64_t bounded(uint64_t bytes) {
  return static_cast<int64_t>(std::min<uint64_t>(bytes, uint64_t{1} << 46));
}

}  // namespace vramtrace::model
