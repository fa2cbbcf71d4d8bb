// How a framework's unused cache was split up when it failed to place a tensor.
#pragma once

#include <map>

#include "core/ledger/ledger.h"

namespace vramtrace::ledger {

struct Fragmentation {
  trace::Call call;
  int64_t unused = 0;
  std::optional<int64_t> largest_gap;  // Unknown for segments that grow by mapping.
  int64_t pinned = 0;                  // In segments that are mostly empty,
  std::vector<Holding> pins;           // and the tensors that keep them.
};

class Fragments {
 public:
  Fragments(const Ledger& ledger, const StackTraits& traits) : ledger_(ledger), traits_(traits) {}

  // Looks only at each place's first failure that the cache would have covered.
  void examine(const trace::Acquire& call);

  const std::map<uint32_t, Fragmentation>& by_place() const { return by_place_; }

 private:
  friend class Checkpoint;

  const Ledger& ledger_;
  const StackTraits& traits_;
  std::map<uint32_t, Fragmentation> by_place_;
};

}  // namespace vramtrace::ledger
