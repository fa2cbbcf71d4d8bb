#include "interpose/stacks/stack_trie.h"

namespace vramtrace::interpose {

void StackTrie::add(std::span<const Read> reads, uint32_t answer) {
  // A saved frame pointer lies below the return address that was read before it.
  constexpr uintptr_t kRoomBelow = 4096;
  // While it is small the table stays nearly empty, since a collision is a mispredicted branch.
  constexpr size_t kMostSparseBuckets = 4096;
  if (matched_ > reads.size()) return;
  if (branches_.size() * 8 >= branches_.bucket_count() && branches_.bucket_count() < kMostSparseBuckets)
    branches_.rehash(std::max<size_t>(branches_.bucket_count() * 2, 16));
  for (auto read = reads.begin() + static_cast<ptrdiff_t>(matched_);;) {
    Branch branch{read != reads.end() ? reinterpret_cast<uintptr_t>(read->slot) - kRoomBelow : 0,
                  static_cast<uint32_t>(steps_.size()), 0, kUnknown};
    // A value too wide for its step never matches, so the way on from it is a fork, which holds all of it.
    bool fits = true;
    for (; fits && read != reads.end(); ++read, ++branch.steps) {
      const uintptr_t distance = (reinterpret_cast<uintptr_t>(read->slot) - branch.base) / sizeof(uintptr_t);
      if (distance >> kDistanceBits != 0) break;
      fits = read->value >> (64 - kDistanceBits) == 0;
      steps_.push_back(read->value << kDistanceBits | distance);
    }
    while (steps_.size() % kStepsAtOnce != 0) steps_.push_back(steps_.back());
    const bool ends = fits && read == reads.end();
    if (ends) branch.answer = answer;
    branches_.emplace(fork_, branch);
    if (ends) return;
    fork_ = {branch.first + branch.steps, read[-1].value};
  }
}

}  // namespace vramtrace::interpose
