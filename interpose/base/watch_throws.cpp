#include "interpose/base/watch_throws.h"

#include <unwind.h>

#include <utility>

namespace vramtrace::interpose {
namespace {

constinit thread_local const ThrowWatch* innermost_watch = nullptr;

}  // namespace

extern "C" void vramtrace_call_watched(void* work, void (*run)(void* work));

extern "C" _Unwind_Reason_Code vramtrace_watch_personality(int /*version*/, _Unwind_Action actions,
                                                           _Unwind_Exception_Class /*kind*/,
                                                           _Unwind_Exception* /*exception*/,
                                                           _Unwind_Context* /*context*/) {
  if ((actions & _UA_CLEANUP_PHASE) != 0 && innermost_watch != nullptr) {
    const ThrowWatch* const watch = std::exchange(innermost_watch, innermost_watch->outer);
    // A thread that is cancelled unwinds too.
    if ((actions & _UA_FORCE_UNWIND) == 0) watch->threw(watch->reaction);
  }
  return _URC_CONTINUE_UNWIND;
}

void run_watched(ThrowWatch& watch) {
  watch.outer = std::exchange(innermost_watch, &watch);
  vramtrace_call_watched(watch.work, watch.run);
  innermost_watch = watch.outer;
}

}  // namespace vramtrace::interpose
