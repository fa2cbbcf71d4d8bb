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
  bool is_attached() const { return python_.has_value(); }

  [[gnu::hot]] trace::StackId join(trace::StackId native);

 private:
  uint64_t key_of(const CPython::Frame& frame) const {
    return mix(python_->identity(frame.code), frame.position * 2 + (frame.is_entry ? 1 : 0));
  }
  trace::StackId learn(uint64_t key, trace::StackId native) noexcept;

  std::optional<CPython> python_;
  tsl::robin_map<uint64_t, trace::StackId> stacks_;
  tsl::robin_map<uint64_t, trace::StackNode> frames_;
};

}  // namespace vramtrace::interpose
