#include "core/symbols/process_sites.h"

#include "core/symbols/hints.h"
#include "core/symbols/site_builder.h"

namespace vramtrace::symbols {
namespace {

using trace::FrameKind;
using trace::StackId;
using trace::StackNode;
using Frames = std::vector<const ClassifiedFrame*>;

// Innermost first. A damaged trace could otherwise hold a cycle, or many stacks that each take in all nodes.
std::vector<StackId> nodes_of(const trace::Definitions& definitions, StackId stack) {
  constexpr size_t kMostFrames = 512;
  constexpr size_t kMostJoins = 2;
  const size_t most = kMostFrames + (definitions.stacks.at(stack).kind == FrameKind::Mixed ? kMostJoins : 0);
  std::vector<StackId> ids;
  for (StackId id = stack; id != 0 && ids.size() < most;) {
    ids.push_back(id);
    const StackId caller = definitions.stacks[id].caller;
    id = caller < id ? caller : 0;
  }
  return ids;
}

bool is_interpreter_loop(const ClassifiedFrame* frame) {
  return !frame->inlined && frame->function == "_PyEval_EvalFrameDefault";
}

// Puts each group of Python frames just inward of the native call that ran it. Groups left over go with the
// last such call; where none is named, all go inward of the interpreter's first frame.
Frames interleave(const Frames& native, const std::vector<Frames>& python_calls) {
  Frames merged;
  auto from = native.begin();
  for (auto search = from; const Frames& call : python_calls) {
    auto place = std::find_if(search, native.end(), is_interpreter_loop);
    if (place != native.end()) {
      search = place + 1;
      while (place != from && place[-1]->inlined) --place;
    } else if (&call == &python_calls.front()) {
      place = std::find_if(from, native.end(), [](auto* frame) { return frame->code == Code::Interpreter; });
    } else {
      place = from;
    }
    merged.insert(merged.end(), from, place);
    merged.insert(merged.end(), call.begin(), call.end());
    from = place;
  }
  merged.insert(merged.end(), from, native.end());
  return merged;
}

}  // namespace

ProcessSites::State::State(const trace::Definitions& definitions, std::shared_ptr<Classifier> classifier,
                           std::vector<LoadedBinary> binaries, std::string stored_names_hint)
    : definitions_(definitions),
      classifier_(std::move(classifier)),
      binaries_(std::move(binaries)),
      stored_names_hint_(std::move(stored_names_hint)) {
  const auto note = [this](const Frame& frame) {
    if (frame.user) file_names_.add(frame.file);
  };
  for (const LoadedBinary& loaded : binaries_) {
    if (!classifier_->is_users_module(loaded.binary->module().path)) continue;
    for (const uint64_t address : loaded.addresses)
      std::ranges::for_each(loaded.binary->frames(address, *classifier_), note);
  }
  std::vector<bool> is_noted(definitions.strings.size());
  for (const StackNode& node : definitions.stacks) {
    if (node.file == 0 || is_noted[node.file]) continue;
    is_noted[node.file] = true;
    note(python_frame(node));
  }
}

const Site& ProcessSites::State::site(StackId stack) {
  const auto [slot, is_new] = sites_.try_emplace(stack);
  if (!is_new) return slot->second;
  trace::StringId compiled_function = 0;
  slot->second = make_site(frames_of(stack, compiled_function), file_names_);
  slot->second.compiled_function = definitions_.text(compiled_function);
  return slot->second;
}

Frames ProcessSites::State::frames_of(StackId stack, trace::StringId& compiled_function) {
  const std::vector<StackNode>& nodes = definitions_.stacks;
  Frames native;
  StackId python = 0;
  StackId call = 0;
  for (const StackId id : nodes_of(definitions_, stack)) {
    const StackNode& node = nodes[id];
    if (node.kind == FrameKind::Native) {
      for (const ClassifiedFrame& frame : binaries_[node.module].binary->frames(node.offset, *classifier_)) {
        if (frame.code != Code::Tracer) native.push_back(&frame);
      }
    } else if (node.kind == FrameKind::Mixed && nodes[node.python].kind == FrameKind::Mixed) {
      call = node.python;
    } else if (python == 0) {
      python = node.kind == FrameKind::Mixed ? node.python : id;
    }
  }
  demote_linked_in_code(native);
  std::vector<Frames> own = python_calls(python);
  const StackNode& caller = nodes[nodes[call].python];
  const StackId callers_python =
      caller.kind == FrameKind::Mixed && caller.python != python ? caller.python : 0;
  Frames borrowed;
  for (const Frames& group : python_calls(callers_python))
    borrowed.insert(borrowed.end(), group.begin(), group.end());
  compiled_function = nodes[call].function;
  if (compiled_function != 0) {
    ClassifiedFrame& frame = compiled_frames_[compiled_function];
    frame = {{.function = definitions_.text(compiled_function), .file = "<jit>", .python = true},
             Code::Library};
    Frames& innermost = own.empty() ? borrowed : own.front();
    innermost.insert(innermost.begin(), &frame);
  }
  Frames all = interleave(native, own);
  all.insert(all.end(), borrowed.begin(), borrowed.end());
  return all;
}

// One group for each native call of the interpreter's loop, innermost first.
std::vector<Frames> ProcessSites::State::python_calls(StackId stack) {
  std::vector<Frames> calls;
  bool starts_call = true;
  for (const StackId id : nodes_of(definitions_, stack)) {
    const StackNode& node = definitions_.stacks[id];
    if (node.kind != FrameKind::Python && node.kind != FrameKind::PythonEntry) continue;
    if (starts_call) calls.emplace_back();
    calls.back().push_back(&python_frame(node));
    starts_call = node.kind == FrameKind::PythonEntry;
  }
  return calls;
}

const ClassifiedFrame& ProcessSites::State::python_frame(const StackNode& node) {
  const auto [slot, is_new] = python_frames_.try_emplace({node.file, node.function, node.line});
  if (is_new) {
    slot->second = classifier_->classify({.function = definitions_.text(node.function),
                                          .file = definitions_.text(node.file),
                                          .line = node.line,
                                          .module = "",
                                          .python = true},
                                         "");
  }
  return slot->second;
}

// A statically linked runtime keeps names only for its entry points. What they call in the same binary, with
// no name, is theirs.
void ProcessSites::State::demote_linked_in_code(Frames& frames) {
  const std::string* module = nullptr;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    const ClassifiedFrame& original = **frame;
    if (original.code == Code::LinkedIn) module = &original.module;
    if (module == nullptr || !original.user || original.module != *module || !original.function.empty())
      continue;
    ClassifiedFrame& copy = demoted_frames_.try_emplace(&original, original).first->second;
    copy.demote();
    *frame = &copy;
  }
}

std::vector<std::string> ProcessSites::State::hints() const {
  std::vector<std::string> lines;
  const auto add = [&](std::string line) {
    if (!line.empty() && std::find(lines.begin(), lines.end(), line) == lines.end())
      lines.push_back(std::move(line));
  };
  add(stored_names_hint_);
  for (const LoadedBinary& loaded : binaries_) add(hint_for(loaded, *classifier_));
  return lines;
}

ProcessSites::ProcessSites(std::unique_ptr<State> state) : state_(std::move(state)) {}
ProcessSites::ProcessSites(ProcessSites&&) noexcept = default;
ProcessSites& ProcessSites::operator=(ProcessSites&&) noexcept = default;
ProcessSites::~ProcessSites() = default;

const Site& ProcessSites::of(StackId stack) { return state_->site(stack); }
std::vector<std::string> ProcessSites::hints() const { return state_->hints(); }

}  // namespace vramtrace::symbols
