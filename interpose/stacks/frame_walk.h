// Steps from a hook's frame to its callers'. Hand-written code and coroutines can have wrong unwind tables,
// so no word is read before it is known to be there.
#pragma once

#include <cstdint>

#include "interpose/base/system.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/stacks/unwind_rule.h"

namespace vramtrace::interpose {

// The part of the calling thread's own stack that is sure to be nothing else. Belongs inside `contain`.
AddressRange thread_stack();

// Tells which words may be read on behalf of a frame. Above a frame on the thread's own stack, all is mapped
// up to the top. Nothing is known of a stack that the program has switched to, so there the kernel is asked.
class ReadGuard {
 public:
  ReadGuard(const void* frame, AddressRange stack)
      : above_{reinterpret_cast<uintptr_t>(frame), stack.contains(frame) ? stack.end : 0},
        readable_page_(above_.begin / kSmallestPageBytes) {}

  bool is_on_thread_stack() const { return above_.end != 0; }

  bool operator()(const uintptr_t* slot) {
    const auto address = reinterpret_cast<uintptr_t>(slot);
    if (address % sizeof *slot != 0) return false;
    if (is_on_thread_stack()) return above_.contains(slot);
    if (address / kSmallestPageBytes != readable_page_ && !is_readable(slot)) return false;
    readable_page_ = address / kSmallestPageBytes;
    return true;
  }

 private:
  static constexpr uintptr_t kSmallestPageBytes = 4096;

  AddressRange above_;
  uintptr_t readable_page_;
};

// `read(slot)` gives a word of the stack, or 0 if it must not be read. `visit(return_address, frame_end)`
// gets each return address, with the end of the frame that holds it, and gives the rule for the next frame.
// Returns the kind of rule that ended the walk.
template <class Read, class Visit>
UnwindRule::Kind walk_frames(const void* frame, Read&& read, Visit&& visit) {
  using Kind = UnwindRule::Kind;
  const auto* frame_pointer_slot = static_cast<const uintptr_t*>(frame);
  for (const uintptr_t* frame_end = frame_pointer_slot + 2;;) {
    const uintptr_t return_address = read(frame_end - 1);
    if (return_address == 0) return Kind::Outermost;
    const UnwindRule rule = visit(return_address, frame_end);
    if (rule.kind != Kind::FromStackPointer && rule.kind != Kind::FromFramePointer) return rule.kind;

    const uintptr_t base = rule.kind == Kind::FromFramePointer ? read(frame_pointer_slot)
                                                               : reinterpret_cast<uintptr_t>(frame_end);
    const uintptr_t end = base + rule.frame_bytes;
    frame_end = reinterpret_cast<const uintptr_t*>(end);
    if (rule.saved_frame_pointer != 0)
      frame_pointer_slot = reinterpret_cast<const uintptr_t*>(end + rule.saved_frame_pointer);
  }
}

// How the running code stands to a hook that was entered earlier on this thread, and has not returned.
enum class Relation {
  Nested,       // That hook is among its callers.
  Interrupted,  // It is a signal handler, or on another stack, and that hook may yet go on.
  Abandoned,    // A jump or an exception has left that hook for good.
};

// These two belong inside `contain`.
Relation relation_to(const void* hook_frame, const void* this_hooks_frame);
bool is_in_signal_handler();

}  // namespace vramtrace::interpose
