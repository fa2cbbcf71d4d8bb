// What a fold keeps in place of Failures, which needs names to tell a retry from another request.
//
// A run is a thread's failures, and its calls after them for as long as they could belong to an episode or a
// search. Runs are kept as they happened, and go through Failures when the names are known.
#pragma once

#include <map>
#include <variant>
#include <vector>

#include "core/ledger/failures.h"

namespace vramtrace::ledger {

class FailureJournal {
 public:
  explicit FailureJournal(size_t most_bytes) : most_bytes_(most_bytes) {}

  bool any_open() const { return !open_.empty(); }

  void failed(uint32_t thread, FailedCall failure);
  void succeeded(uint32_t thread, const trace::Call& call, trace::Memory memory);
  void freed(uint32_t thread, Tally amount);

  void hand_over(Failures& failures) const;

  // The post-mortems that were kept, and how many failed calls of each stack have none.
  std::vector<const FailedCall*> kept() const;
  const std::map<trace::StackId, uint64_t>& dropped() const { return dropped_; }

 private:
  friend class Checkpoint;

  struct Granted {
    trace::Call call;
    trace::Memory memory = trace::Memory::Device;
  };
  struct Run {
    uint32_t thread = 0;
    std::vector<std::variant<FailedCall, Granted, Tally>> steps;  // The first is a failure.
    size_t last_failure = 0;
    uint64_t failures = 0;
    uint64_t bytes = 0;  // About what it adds to a checkpoint.

    void list_failures(std::vector<const FailedCall*>& into) const;
    const FailedCall& first() const { return std::get<FailedCall>(steps.front()); }
    const FailedCall& last() const { return std::get<FailedCall>(steps[last_failure]); }
  };

  void shorten(Run& run);
  void close(uint32_t thread);
  void keep(Run run);

  size_t most_bytes_;
  std::map<uint32_t, Run> open_;
  std::vector<Run> closed_;  // By the time of their first failure.
  std::map<trace::StackId, uint64_t> dropped_;
};

}  // namespace vramtrace::ledger
