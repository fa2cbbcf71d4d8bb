#include "interpose/stacks/frame_walk.h"

#include <pthread.h>

#include <algorithm>

#include "core/trace/descriptors.h"

namespace vramtrace::interpose {

// The linker puts these around the library's code.
extern const char code_begins asm("__ehdr_start");
extern const char code_ends asm("__etext");

namespace {

using Kind = UnwindRule::Kind;

constexpr size_t kMostFrames = 4096;

constinit thread_local AddressRange known_stack;

// It does without the bounds of the stack. Finding them allocates, and a signal may have interrupted malloc.
template <class Visit>
[[gnu::noinline]] Kind walk_from_here(Visit&& visit) {
  const void* const frame = __builtin_frame_address(0);
  ReadGuard may_read(frame, {});
  size_t frames = 0;
  const InsideLoader inside;
  return walk_frames(
      frame, [&](const uintptr_t* slot) { return may_read(slot) ? *slot : 0; },
      [&](uintptr_t return_address, const uintptr_t* frame_end) {
        const bool goes_on = visit(return_address, frame_end) && ++frames < kMostFrames;
        return goes_on ? unwind_rule(return_address) : UnwindRule{Kind::Outermost};
      });
}

}  // namespace

AddressRange thread_stack() {
  // With no limit on the first thread's stack, glibc counts all the room below it, where mappings go too.
  constexpr size_t kMostTrustedBytes = size_t{64} << 20;
  if (known_stack.end != 0) return known_stack;
  const trace::StandardStreamsHeld held;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* bottom = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &bottom, &bytes);
  pthread_attr_destroy(&attributes);
  const uintptr_t top = reinterpret_cast<uintptr_t>(bottom) + bytes;
  return known_stack = {top - std::min(bytes, kMostTrustedBytes), top};
}

Relation relation_to(const void* hook_frame, const void* this_hooks_frame) {
  const AddressRange ours{reinterpret_cast<uintptr_t>(&code_begins), reinterpret_cast<uintptr_t>(&code_ends)};
  const uintptr_t* const wanted = static_cast<const uintptr_t*>(hook_frame) + 2;
  const uintptr_t* highest = nullptr;
  // A stub may have jumped from one hook to the other, so no frame of the program's need lie between them.
  const uintptr_t* const this_hooks_end = static_cast<const uintptr_t*>(this_hooks_frame) + 2;
  bool has_left_this_hook = false;
  bool frame_is_ours = true;
  bool found = false;
  const Kind last = walk_from_here([&](uintptr_t return_address, const uintptr_t* frame_end) {
    found = frame_end == wanted && frame_is_ours && has_left_this_hook;
    frame_is_ours = ours.contains(reinterpret_cast<const void*>(return_address));
    has_left_this_hook = has_left_this_hook || frame_end == this_hooks_end;
    highest = std::max(highest, frame_end);
    return !found;
  });
  if (found) return Relation::Nested;
  if (last == Kind::Signal) return Relation::Interrupted;
  if (highest >= wanted) return Relation::Abandoned;
  // The unwind tables ended first, so only the distance is left to go by.
  constexpr ptrdiff_t kDeepestNestingInWords = 32 * 1024;
  return wanted - highest < kDeepestNestingInWords ? Relation::Nested : Relation::Interrupted;
}

bool is_in_signal_handler() {
  return walk_from_here([](auto... /*frame*/) { return true; }) == Kind::Signal;
}

}  // namespace vramtrace::interpose
