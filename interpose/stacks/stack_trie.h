// Recognises a stack that was unwound before, exactly, without unwinding it again.
//
// An unwind is a sequence of reads from the stack, in which each address follows from the values before it.
// The trie stores those sequences. Repeating the reads and getting the same values proves that the stack is
// the same, and touches no word that an unwinder would not.
#pragma once

#include <tsl/robin_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "interpose/base/hash.h"

namespace vramtrace::interpose {

class StackTrie {
 public:
  struct Read {
    const uintptr_t* slot;  // &kEnd at the end of a path, where `value` is the answer.
    uintptr_t value;
  };

  std::optional<uintptr_t> find(const void* frame) {
    matched_ = 0;
    fork_ = {0, reinterpret_cast<uintptr_t>(frame)};
    for (auto branch = branches_.find(fork_); branch != branches_.end(); branch = branches_.find(fork_)) {
      const Read* const first = reads_.data() + branch->second;
      // A training step evicts these between two visits, so their misses had better overlap.
      for (size_t line = 1; line < kLinesAhead; ++line) __builtin_prefetch(first + line * kReadsInALine);
      const Read* read = first;
      while (*read->slot == read->value) ++read;
      if (read->slot == &kEnd) return read->value;
      matched_ += read - first + 1;
      fork_ = {read - reads_.data() + 1, *read->slot};
    }
    return std::nullopt;
  }

  // Adds the stack that `find` has just missed, given all the reads that unwound it.
  void add(std::span<const Read> reads, uintptr_t answer) {
    if (matched_ > reads.size()) return;
    const size_t first = reads_.size();
    reads_.insert(reads_.end(), reads.begin() + static_cast<ptrdiff_t>(matched_), reads.end());
    reads_.push_back({&kEnd, answer});
    branches_.emplace(fork_, first);
  }

  size_t bytes() const {
    return reads_.capacity() * sizeof(Read) + branches_.bucket_count() * 4 * sizeof(uint64_t);
  }

 private:
  static constexpr uintptr_t kEnd = uintptr_t{1}
                                    << 63;  // No answer equals it, so a walk stops there untested.
  static constexpr size_t kReadsInALine = 64 / sizeof(Read);
  static constexpr size_t kLinesAhead = 8;

  // The read that went another way, counted from 1, and its value; or 0 and the frame that a path starts at.
  using Fork = std::pair<uint64_t, uint64_t>;

  std::vector<Read> reads_;
  tsl::robin_map<Fork, size_t, Hash> branches_;
  Fork fork_;
  size_t matched_ = 0;
};

}  // namespace vramtrace::interpose
