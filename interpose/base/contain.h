#pragma once

#include <pthread.h>

namespace vramtrace::interpose {

void note_internal_failure() noexcept;

// Runs work that may allocate, lock or make system calls, so that neither an exception nor the thread's
// cancellation leaves it half done. A frame that calls into a driver holds no such work, and no destructor:
// the program's unwinder then passes through it without meeting our own C++ runtime.
template <class Work>
[[gnu::noinline]] void contain(Work&& work) noexcept {
  int cancellation = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
  try {
    work();
  } catch (...) {
    note_internal_failure();
  }
  pthread_setcancelstate(cancellation, nullptr);
}

}  // namespace vramtrace::interpose
