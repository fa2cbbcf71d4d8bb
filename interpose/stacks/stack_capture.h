// Names the calling thread's stack, native and Python, by one id. Each lane has its own, so a known stack
// costs no lock.
#pragma once

#include <tsl/robin_map.h>
#include <unwind.h>

#include <vector>

#include "core/trace/definitions.h"
#include "interpose/base/contain.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/stacks/frame_walk.h"
#include "interpose/stacks/python_stack.h"
#include "interpose/stacks/stack_trie.h"

namespace vramtrace::interpose {

class StackCapture {
 public:
  // `frame` is the frame address of the hook's entry, and the stack starts at that function's caller.
  // `took_long()` is called if the stack had to be unwound.
  template <class TookLong>
  trace::StackId capture(const void* frame, TookLong&& took_long) {
    if (unloads_ != unload_count()) [[unlikely]]
      contain([this] { forget(); });
    const char* const top = python_.innermost_frame();
    if (top != nullptr) CPython::prefetch_callers(top);
    // A path that begins on the thread's own stack never leaves it, so its words need no check.
    trace::StackId stack = thread_stack_.contains(frame)
                               ? trie_.find(frame, [](const uintptr_t* /*slot*/) { return true; })
                               : find_on_switched_stack(frame);
    if (stack < kIrregular && top != nullptr) stack = python_.find(stack, top, trie_.trail());
    if (stack >= kIrregular) [[unlikely]] {
      stack = learn(frame);
      took_long();
    }
    return stack;
  }

  // A mixed node of two stacks, as core/trace/definitions.h describes it.
  trace::StackId join(trace::StackId native, trace::StackId python, std::string_view compiled_function = {});
  bool is_python_finalising() const { return python_.is_finalising(); }
  bool has_python_frames() const { return python_.innermost_frame() != nullptr; }

  // For the thread that takes the lane over.
  void move_to_this_thread();

 private:
  static constexpr uint32_t kIrregular = StackTrie::kUnknown - 1;

  struct KnownModule {
    uintptr_t base;
    uintptr_t begin;
    uintptr_t end;
    trace::ModuleId id;
  };

  [[gnu::cold]] void forget();
  [[gnu::cold]] trace::StackId learn(const void* frame) noexcept;
  [[gnu::cold]] trace::StackId find_on_switched_stack(const void* frame);
  trace::StackId unwind(const void* frame, bool is_new, bool remember);
  bool walk(const void* frame);
  UnwindRule rule_for(uintptr_t return_address);
  bool libgcc_may_pass(_Unwind_Context* context, uintptr_t return_address, ReadGuard& may_read);
  void walk_with_libgcc(const void* frame);
  void add_frame(uintptr_t address);
  const KnownModule* module_of(uintptr_t address);

  uint64_t unloads_ = 0;
  AddressRange thread_stack_;
  StackTrie trie_;
  PythonStack python_;
  tsl::robin_map<uintptr_t, UnwindRule, Hash> rules_;
  tsl::robin_map<uint64_t, trace::StackId> joined_;
  std::vector<KnownModule> modules_;
  size_t counted_bytes_ = 0;
  size_t misses_while_full_ = 0;
  std::vector<StackTrie::Read> reads_;
  std::vector<trace::StackNode> frames_;
};

}  // namespace vramtrace::interpose
