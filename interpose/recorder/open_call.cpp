#include "interpose/recorder/open_call.h"

#include <algorithm>
#include <cerrno>

#include "interpose/base/contain.h"
#include "interpose/device/changes.h"
#include "interpose/device/limit.h"
#include "interpose/stacks/frame_walk.h"

namespace vramtrace::interpose {
namespace {

// A call inside another of the same API is that call passing a second hooked layer, so it counts only once.
bool may_nest(const Api* api) {
  const auto open = std::span(this_thread.open_apis).first(this_thread.open_hooks);
  const auto excludes = [api](const Api* outer) {
    return outer == api || outer == kEveryApi || api == kEveryApi;
  };
  if (std::ranges::any_of(open, excludes)) return false;
  if (open.size() < this_thread.open_apis.size()) return true;
  recorder().note_gap(true, "calls of too many APIs were nested in each other, so the innermost are missing");
  return false;
}

}  // namespace

void abandon_open_calls() {
  device::abandon_changes();
  limit::abandon();
  this_thread.open_hooks = 0;
  if (this_thread.lane != nullptr && this_thread.lane->abandon_calls()) {
    recorder().note_gap(true,
                        "the program left a memory call by a jump, an exception or the end of its thread, so "
                        "it is unknown whether that call took effect");
  }
}

bool OpenCall::open_slowly(const Api* api, const void* frame, ThreadState& outer) noexcept {
  // These are our own queries, which another interposer has passed back to us.
  if (is_contained) return false;
  const int saved_errno = errno;
  bool is_recorded = false;
  contain([&] {
    const Relation relation =
        this_thread.open_hooks != 0 ? relation_to(this_thread.open_frame, frame) : Relation::Nested;
    if (relation == Relation::Abandoned) abandon_open_calls();
    if (relation == Relation::Nested && !may_nest(api)) return;
    Lane* const lane = relation != Relation::Interrupted ? this_threads_lane() : lend_lane();
    outer = this_thread;
    if (relation == Relation::Interrupted) this_thread = {lane, &errno};
    if (this_thread.open_hooks == 0) this_thread.open_frame = frame;
    this_thread.open_apis.at(this_thread.open_hooks++) = api;
    is_recorded = true;
  });
  errno = saved_errno;
  return is_recorded;
}

void OpenCall::close_slowly(const ThreadState& outer) noexcept {
  if (outer.lane == this_thread.lane) return mark(outer.open_hooks);
  const int saved_errno = errno;
  contain([&outer] {
    Lane* const borrowed = std::exchange(this_thread, outer).lane;
    if (borrowed != nullptr) recorder().return_lane(borrowed);
  });
  errno = saved_errno;
}

}  // namespace vramtrace::interpose
