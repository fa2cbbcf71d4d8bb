// Who holds which memory, event by event. It only keeps accounts: it knows no names, does no I/O, and leaves
// every conclusion to its listeners.
//
//   acquire 0x1000, 3 MiB, stack 7      holder (7, Allocation) has 3 MiB; 1 MiB of rounding
//   block 0x1000, 1 MiB, stack 8        it lies in that allocation, so holder (7, Segment) has the 3 MiB now,
//                                       holder (8, Tensor) has 1 MiB, and holder (0, SplitCache) 2 MiB
//   reading opens, footprint 4 MiB      nothing is unexplained
//   reading closes, 104 MiB, code       holder (its stack, Code) has 100 MiB
//   reading, 360 MiB                    no call brackets it, so 256 MiB is unexplained
//   release 0x1000                      the footprint is 356 MiB; holder (8, UnbackedTensor) has the block
#pragma once

#include <bit>
#include <map>
#include <optional>
#include <vector>

#include "core/ledger/segment_table.h"
#include "core/trace/definitions.h"

namespace vramtrace::trace {
class Archive;
}

namespace vramtrace::ledger {

// Blocks count only as `tensors` and `pool_failures`. All the rest is about calls to the driver.
struct Counts {
  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t allocated_bytes = 0;
  uint64_t tensors = 0;
  int64_t peak_managed = 0;
  int64_t peak_pinned = 0;
  uint64_t stacks_dropped = 0;  // These allocations have an unknown stack only for want of a holder.
  uint64_t failures = 0;
  uint64_t invalid_requests = 0;  // These failures did not lack memory.
  uint64_t refusals = 0;          // These failures were caused by `--limit`.
  uint64_t pool_failures = 0;     // Blocks that a pool refused by itself, with no failure below it.
  uint64_t roles_set = 0;

  VRAMTRACE_MEMBERS(allocations, frees, allocated_bytes, tensors, peak_managed, peak_pinned, stacks_dropped,
                    failures, invalid_requests, refusals, pool_failures, roles_set)
};

// What a checkpoint keeps of a ledger.
struct LedgerState {
  // It lives until its last handle is released and its last mapping is gone.
  struct Physical {
    Allocation allocation;
    int handles = 1;
    int mappings = 0;
    bool was_released = false;  // A handle can be had again from a mapping, and released again.

    VRAMTRACE_MEMBERS(allocation, handles, mappings, was_released)
  };
  struct Mapping {
    uint64_t bytes = 0;
    uint64_t physical = 0;

    VRAMTRACE_MEMBERS(bytes, physical)
  };
  struct OpenBracket {
    uint32_t thread = 0;
    trace::DeviceId device = 0;
    int64_t unexplained = 0;

    VRAMTRACE_MEMBERS(thread, device, unexplained)
  };
  struct Teardown {
    Levels before;
    std::vector<Holding> holdings;
    bool is_shutdown = false;  // Then the holdings are all that there were, and not only those that went.

    VRAMTRACE_MEMBERS(before, holdings, is_shutdown)
  };

  std::vector<Account> accounts;  // By DeviceId.
  Ticks now = 0;
  uint32_t thread = 0;
  Counts counts;
  int64_t managed = 0;
  int64_t pinned = 0;
  LiveSet addresses;
  LiveSet objects;
  LiveSet registrations;
  std::vector<LiveSet> blocks;  // By PoolId.
  NumberMap<uint64_t, uint32_t> shared_pages;
  std::map<uint64_t, Physical> physicals;  // By a number that counts up, since handles are given out again.
  NumberMap<uint64_t, uint64_t> handles;
  std::map<uint64_t, Mapping> mappings;  // By address.
  std::map<uint64_t, trace::Call> not_resident;
  std::vector<OpenBracket> brackets;
  std::map<trace::DeviceId, Teardown> teardowns;
  SegmentTable segments;
  std::map<std::pair<trace::PoolId, uint64_t>, trace::Call> private_pools;  // The call that last chose each.
  std::map<uint32_t, trace::PoolId>
      failing_threads;  // Who failed each one's latest request; 0 is the driver.
  std::map<uint64_t, trace::Acquire> unmapped_imports;  // By handle. Only a mapping tells their size.

  VRAMTRACE_MEMBERS(accounts, now, thread, counts, managed, pinned, addresses, objects, registrations, blocks,
                    shared_pages, physicals, handles, mappings, not_resident, brackets, teardowns, segments,
                    private_pools, failing_threads, unmapped_imports)
};

class Ledger {
 public:
  // Past `most_holders`, further stacks count as unknown.
  explicit Ledger(const trace::Definitions& definitions, size_t most_holders = SIZE_MAX);

  template <class Listener>
  void subscribe(Listener& listener) {
    listeners_.subscribe(listener);
  }
  void set_alarm(Ticks time) { alarm_ = std::min(alarm_, time); }

  void advance(Ticks now, uint32_t thread) {
    if (now >= alarm_) [[unlikely]] {
      alarm_ = UINT64_MAX;
      listeners_.tell(Alarm{now});
    }
    state_.now = now;
    if (std::exchange(state_.thread, thread) != thread) listeners_.tell(ThreadSwitch{thread});
  }

  // Each of these two returns the allocation that the call concerned, if it is one that counts.
  std::optional<Allocation> on(const trace::Acquire& call);
  std::optional<Allocation> on(const trace::Release& call);

  template <class Record>
  void on(const Record& record) {
    if constexpr (requires { account_for(record); }) account_for(record);
    listeners_.tell(record);
  }

  // These are for ReadAhead, and change nothing.
  bool is_large() const;
  void prefetch_entries(const auto& call) const;
  void prefetch_holder(const auto& call) const;

  // For a process that has ended, it also undoes a teardown of contexts or of the interpreter, after which
  // that took no more memory, so "live" means before it.
  void finish(bool has_ended);

  // Reading is only for a ledger that has had no event.
  void transfer(trace::Archive& archive);

  Ticks now() const { return state_.now; }
  uint32_t thread() const { return state_.thread; }
  const Counts& counts() const { return state_.counts; }
  std::vector<Account>& accounts() { return state_.accounts; }  // By DeviceId.
  const std::vector<Account>& accounts() const { return state_.accounts; }
  const Holder& holder_of(const Allocation& allocation) const {
    return state_.accounts[allocation.device].holders()[allocation.holder];
  }
  bool has_holders(size_t device, const std::vector<Holding>& holdings) const;

  // Both are in the order of addresses. Segments that are mapped have no one address, and are left out.
  std::vector<std::pair<Range, Allocation>> blocks_of(trace::PoolId pool, trace::DeviceId device) const;
  std::vector<std::pair<Range, Allocation>> segments_of(trace::PoolId pool, trace::DeviceId device) const;

  // The holder of the unused bytes of the segment around a range. It is null if there is no such segment.
  const Holder* cache_around(trace::PoolId pool, trace::DeviceId device, Range range);

  // By address, the calls that failed to make memory resident which has not been freed since.
  const std::map<uint64_t, trace::Call>& not_resident() const { return state_.not_resident; }

 private:
  using Physical = LedgerState::Physical;
  using HolderKey = std::tuple<trace::DeviceId, trace::StackId, Kind, uint64_t, trace::StringId,
                               trace::PoolId, trace::PoolId, trace::Role, uint64_t, trace::StringId>;

  static constexpr size_t kManyHolders = 2048;

  static HolderKey key_of(trace::DeviceId device, const Holder& holder);
  static uint64_t recent_key(const trace::Acquire& call);
  Holder& holder(const Allocation& allocation) {
    return state_.accounts[allocation.device].holder(allocation.holder);
  }
  LiveSet* live_in(trace::Space space, trace::PoolId pool);
  const LiveSet::Table& table_for(const auto& call) const;
  HolderId holder_for(const trace::Acquire& call);
  HolderId find_holder(trace::DeviceId device, Holder key);
  HolderId learn_holder(const trace::Acquire& call, uint64_t key);
  std::optional<Allocation> acquire(const trace::Acquire& call);
  std::optional<Allocation> release(const trace::Release& call);
  Holder& give_back_inline(Allocation allocation, uint64_t address);
  void give_back(Allocation allocation, uint64_t address);
  void release_unseen(LiveSet& live, uint64_t address);
  bool count_failure(const trace::Acquire& call);
  void acquire_import(const trace::Acquire& call);
  int64_t rounding(Allocation allocation, uint64_t address, int direction);
  void count_host_visible(Kind kind, int64_t bytes);
  void account_for(const trace::Operation& call);
  void make_resident(const trace::Operation& call);
  void destroy_context(uint64_t context);
  void forget_teardowns();
  void shut_down();

  // These are in ledger_mappings.cpp.
  void account_for(const trace::Map& call);
  void account_for(const trace::Unmap& call);
  void add_physical(uint64_t handle, Allocation allocation);
  void retain_physical(uint64_t handle, uint64_t address);
  std::optional<Allocation> release_physical(uint64_t handle);
  void drop_if_unused(uint64_t physical);

  // These are in ledger_pools.cpp.
  void account_for(const trace::SetRole& record);
  trace::PoolId pool_that_called(trace::StackId stack) const;
  bool find_parents(const trace::Acquire& block);
  void free_blocks(trace::PoolId pool, Range range);
  std::vector<LiveSet::Entry> device_memory_under(trace::DeviceId device, Range range);
  std::optional<LiveSet::Entry> block_around(trace::PoolId pool, trace::DeviceId device, Range range);
  void make_segment(const LiveSet::Entry& parent, trace::PoolId pool);
  void segment_is_gone(Range range, trace::PoolId pool = 0);
  void back_blocks_in(Range range);
  HolderId holder_like(const Allocation& allocation, Kind kind, trace::PoolId segment_of, trace::Role role);
  void move(Allocation& allocation, uint64_t address, HolderId to);

  // These are in ledger_cache.cpp, but for the first two.
  void use(Segment& segment, int64_t bytes);
  void use_segments(trace::PoolId pool, trace::DeviceId device, Range block, int direction);
  void use_pages(trace::PoolId pool, trace::DeviceId device, Range block, int direction);
  void add_segment(const trace::Acquire& first_block, Range range);
  void remove_segments(Range range, trace::PoolId pool);
  void delay_free(Allocation block, uint64_t address);

  // These are in ledger_readings.cpp.
  void account_for(const trace::Reading& reading);
  void account_for(const trace::Reserve& reserve);
  void charge(const trace::Reading& reading, int64_t bytes);

  const trace::Definitions& definitions_;
  size_t most_holders_;
  LedgerState state_;
  Listeners listeners_;
  Ticks alarm_ = 0;

  // These only save work, so a checkpoint leaves them out.
  NumberMap<uint64_t, HolderId> recent_holders_;
  std::map<HolderKey, HolderId> holder_ids_;
  NumberMap<uint64_t, HolderId> holders_by_role_;  // By a holder, a device and the role that it changes to.
};

}  // namespace vramtrace::ledger

#include "core/ledger/ledger_allocations.h"
