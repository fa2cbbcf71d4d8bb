#include "interpose/stacks/python_stack.h"

#include <fmt/core.h>

#include "interpose/recorder/recorder.h"

namespace vramtrace::interpose {

void PythonStack::attach_if_interpreter(const LoadedObject& object) {
  if (python_ || !CPython::is_interpreter(object)) return;
  std::string version;
  python_ = CPython::inspect(object, version);
  if (python_) return;
  recorder().note_gap(false,
                      fmt::format("Python {} is not supported, so stacks have native frames only", version));
}

trace::StackId PythonStack::find_or_learn(trace::StackId native, bool remember) {
  const char* const innermost = innermost_frame();
  if (innermost == nullptr) return native;
  if (const trace::StackId known = find(native, innermost, {}); known != StackTrie::kUnknown) return known;
  previous_ = nullptr;
  std::vector<trace::StackNode> nodes;
  python_->for_each_frame(innermost, [&](const CPython::Frame& frame) {
    const uint64_t key = python_->key_of(frame);
    if (const auto known = frames_.find(key); known != frames_.end()) return nodes.push_back(known->second);
    nodes.push_back({.kind = frame.is_entry ? trace::FrameKind::PythonEntry : trace::FrameKind::Python,
                     .file = recorder().intern(python_->file(frame.code)),
                     .function = recorder().intern(python_->function(frame.code)),
                     .line = python_->line(frame)});
    if (remember) frames_.emplace(key, nodes.back());
  });
  const trace::StackId stack = nodes.empty() ? native : recorder().join(native, recorder().intern(nodes));
  if (remember) stacks_.emplace(python_->digest(innermost, native), Known{stack});
  return stack;
}

}  // namespace vramtrace::interpose
