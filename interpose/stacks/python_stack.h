// Adds the calling thread's Python frames to a native stack.
#pragma once

#include <tsl/robin_map.h>

#include <optional>

#include "core/trace/definitions.h"
#include "interpose/base/hash.h"
#include "interpose/stacks/cpython.h"

namespace vramtrace::interpose {

class PythonStack {
 public:
  // Called for each binary that turns up on a stack, so a program without Python never searches for it.
  void attach_if_interpreter(const LoadedObject& object);

  // Null if the thread has no Python frames.
  const char* innermost_frame() const { return python_ ? python_->innermost_frame() : nullptr; }

  trace::StackId join(trace::StackId native, const char* innermost) {
    if (innermost == nullptr) return native;
    const uint64_t key = python_->digest(innermost, native);
    const auto known = stacks_.find(key);
    if (known == stacks_.end()) [[unlikely]]
      return learn(key, native, innermost);
    return known->second;
  }

 private:
  [[gnu::cold]] trace::StackId learn(uint64_t key, trace::StackId native, const char* innermost) noexcept;

  std::optional<CPython> python_;
  tsl::robin_map<uint64_t, trace::StackId> stacks_;
  tsl::robin_map<uint64_t, trace::StackNode> frames_;
};

}  // namespace vramtrace::interpose
