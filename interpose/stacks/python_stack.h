// Adds the calling thread's Python frames to a native stack.
#pragma once

#include <tsl/robin_map.h>

#include <optional>

#include "core/trace/definitions.h"
#include "interpose/base/hash.h"
#include "interpose/stacks/cpython.h"
#include "interpose/stacks/stack_trie.h"

namespace vramtrace::interpose {

class PythonStack {
 public:
  // Called for each binary that turns up on a stack, so a program without Python never searches for it.
  void attach_if_interpreter(const LoadedObject& object);

  // Null if the thread has no Python frames.
  const char* innermost_frame() const { return python_ ? python_->innermost_frame() : nullptr; }

  bool is_finalising() const { return python_ && python_->is_finalising(); }

  // StackTrie::kUnknown until it has been learnt.
  trace::StackId find(trace::StackId native, const char* innermost, const StackTrie::Trail& trail) {
    const auto found = stacks_.find(python_->digest(innermost, native));
    if (found == stacks_.end()) [[unlikely]]
      return StackTrie::kUnknown;
    // Steps repeat, so what followed this stack last time can be fetched while PyTorch works.
    Known& known = found.value();
    if (previous_ != nullptr) [[likely]]
      *previous_ = {previous_->stack, &known, trail};
    previous_ = &known;
    __builtin_prefetch(known.next);
    known.next_trail.prefetch();
    return known.stack;
  }

  trace::StackId find_or_learn(trace::StackId native, bool remember);

  size_t bytes() const { return table_bytes(stacks_) + table_bytes(frames_); }

 private:
  struct Known {
    trace::StackId stack;
    const Known* next = nullptr;
    StackTrie::Trail next_trail;
  };

  std::optional<CPython> python_;
  tsl::robin_map<uint64_t, Known> stacks_;
  Known* previous_ = nullptr;
  tsl::robin_map<uint64_t, trace::StackNode> frames_;
};

}  // namespace vramtrace::interpose
