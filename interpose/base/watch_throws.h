// Notices that the program's code has thrown through one of our frames, without catching anything.
//
// A `try` or a destructor would bring our own C++ runtime into the program's unwinding. So the call goes
// through a frame whose personality routine only takes note, and lets the unwinder go on.
#pragma once

namespace vramtrace::interpose {

struct ThrowWatch {
  void (*run)(void* work);
  void* work;
  void (*threw)(void* reaction);
  void* reaction;
  const ThrowWatch* outer = nullptr;
};

void run_watched(ThrowWatch& watch);

// `reaction` runs while the exception passes, when the frames from here outwards still stand.
template <class Work, class Reaction>
void watch_throws(Work work, Reaction reaction) {
  ThrowWatch watch{[](void* closure) { (*static_cast<Work*>(closure))(); }, &work,
                   [](void* closure) { (*static_cast<Reaction*>(closure))(); }, &reaction};
  run_watched(watch);
}

}  // namespace vramtrace::interpose
