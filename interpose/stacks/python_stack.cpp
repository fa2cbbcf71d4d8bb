#include "interpose/stacks/python_stack.h"

#include <fmt/core.h>

#include "interpose/base/contain.h"
#include "interpose/recorder/recorder.h"

namespace vramtrace::interpose {
namespace {

constexpr size_t kMaxFrames = 512;
constexpr size_t kMostCachedStacks = size_t{1} << 16;
constexpr size_t kMostCachedFrames = size_t{1} << 13;

}  // namespace

void PythonStack::attach_if_interpreter(const LoadedObject& object) {
  if (is_attached() || !CPython::is_interpreter(object)) return;
  std::string version;
  python_ = CPython::inspect(object, version);
  if (is_attached()) return;
  recorder().note_gap(false,
                      fmt::format("Python {} is not supported, so stacks have native frames only", version));
}

trace::StackId PythonStack::join(trace::StackId native) {
  uint64_t key = native;
  size_t depth = 0;
  python_->for_each_frame([&](const CPython::Frame& frame) {
    key = mix(key, key_of(frame));
    return ++depth < kMaxFrames;
  });
  if (depth == 0) return native;
  const auto known = stacks_.find(key);
  return known != stacks_.end() ? known->second : learn(key, native);
}

trace::StackId PythonStack::learn(uint64_t key, trace::StackId native) noexcept {
  trace::StackId stack = native;
  contain([&] {
    if (stacks_.size() >= kMostCachedStacks) stacks_.clear();
    if (frames_.size() >= kMostCachedFrames) frames_.clear();
    std::vector<trace::StackNode> nodes;
    python_->for_each_frame([&](const CPython::Frame& frame) {
      auto known = frames_.find(key_of(frame));
      if (known == frames_.end()) {
        const trace::StackNode node{
            .kind = frame.is_entry ? trace::FrameKind::PythonEntry : trace::FrameKind::Python,
            .file = recorder().intern(python_->file(frame.code)),
            .function = recorder().intern(python_->function(frame.code)),
            .line = python_->line(frame)};
        known = frames_.emplace(key_of(frame), node).first;
      }
      nodes.push_back(known->second);
      return nodes.size() < kMaxFrames;
    });
    stack = recorder().join(native, recorder().intern(nodes));
    stacks_.emplace(key, stack);
  });
  return stack;
}

}  // namespace vramtrace::interpose
