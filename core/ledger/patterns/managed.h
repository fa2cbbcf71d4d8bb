// What became of managed ranges that kernels were handed, summed by the stack that allocated them.
#pragma once

#include <map>
#include <optional>

#include "core/ledger/levels.h"
#include "core/trace/events.h"

namespace vramtrace::ledger {

struct ManagedHabits {
  struct Uses {
    uint64_t count = 0;
    int64_t bytes = 0;
    trace::Ticks waited = 0;
    trace::ManagedUse longest;

    void add(const trace::ManagedUse& use, int64_t amount);
  };

  Uses faulted_in;       // A kernel pulled pages over with no prefetch.
  uint64_t returns = 0;  // The host had pulled them back since the kernel before.
  bool was_ever_prefetched = false;

  Uses remote;  // Advice kept the pages on the host while a kernel ran.
  trace::Operation remote_advice;
};

class ManagedRanges {
 public:
  bool has_ranges() const { return !ranges_.empty(); }

  void on(const trace::Acquire& call) { ranges_[call.address] = {call.stack, call.bytes}; }
  void on(const trace::Release& call) { ranges_.erase(call.address); }
  void on(const trace::Operation& call);
  void on(const trace::ManagedUse& use);

  const std::map<trace::StackId, ManagedHabits>& by_stack() const { return by_stack_; }

 private:
  friend class Checkpoint;

  struct Range {
    trace::StackId stack = 0;
    uint64_t bytes = 0;
    std::optional<trace::Operation> accessed_by;
    std::optional<trace::Operation> prefers_host;
    bool read_mostly = false;
    bool prefetched = false;  // Since its last use.
    std::optional<uint64_t> on_host_after_last_use;
  };

  std::map<uint64_t, Range> ranges_;
  std::map<trace::StackId, ManagedHabits> by_stack_;
};

}  // namespace vramtrace::ledger
