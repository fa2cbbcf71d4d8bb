#include "interpose/stacks/python_stack.h"

#include <fmt/core.h>

#include "interpose/base/contain.h"
#include "interpose/recorder/recorder.h"

namespace vramtrace::interpose {
namespace {

constexpr size_t kMostCachedStacks = size_t{1} << 16;
constexpr size_t kMostCachedFrames = size_t{1} << 13;

}  // namespace

void PythonStack::attach_if_interpreter(const LoadedObject& object) {
  if (python_ || !CPython::is_interpreter(object)) return;
  std::string version;
  python_ = CPython::inspect(object, version);
  if (python_) return;
  recorder().note_gap(false,
                      fmt::format("Python {} is not supported, so stacks have native frames only", version));
}

trace::StackId PythonStack::learn(uint64_t key, trace::StackId native, const char* innermost) noexcept {
  trace::StackId stack = native;
  previous_ = nullptr;
  contain([&] {
    if (stacks_.size() >= kMostCachedStacks) stacks_.clear();
    if (frames_.size() >= kMostCachedFrames) frames_.clear();
    std::vector<trace::StackNode> nodes;
    python_->for_each_frame(innermost, [&](const CPython::Frame& frame) {
      auto known = frames_.find(python_->key_of(frame));
      if (known == frames_.end()) {
        const trace::StackNode node{
            .kind = frame.is_entry ? trace::FrameKind::PythonEntry : trace::FrameKind::Python,
            .file = recorder().intern(python_->file(frame.code)),
            .function = recorder().intern(python_->function(frame.code)),
            .line = python_->line(frame)};
        known = frames_.emplace(python_->key_of(frame), node).first;
      }
      nodes.push_back(known->second);
    });
    if (!nodes.empty()) stack = recorder().join(native, recorder().intern(nodes));
    stacks_.emplace(key, Known{stack});
  });
  return stack;
}

}  // namespace vramtrace::interpose
