#include "interpose/recorder/lane.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "interpose/base/contain.h"
#include "interpose/recorder/folding.h"
#include "interpose/recorder/open_call.h"
#include "interpose/recorder/phases.h"

namespace vramtrace::interpose {
namespace {

constexpr double kSlowSeconds = 20e-6;
constexpr double kUpkeepSeconds = 0.02;

constinit pthread_key_t thread_end;
constinit bool has_thread_end = false;

void return_lane(void* /*unused*/) {
  // Destructors that run later take a lane again, and glibc then calls this again.
  contain([] {
    if (this_thread.open_hooks != 0) abandon_open_calls();
    if (Lane* const lane = std::exchange(this_thread.lane, nullptr)) recorder().return_lane(lane);
  });
}

}  // namespace

Lane::Lane(uint32_t id) : slow_ticks_(recorder().ticks_in(kSlowSeconds)) { slot_.lane = id; }

void Lane::adopt() {
  thread_ = static_cast<uint32_t>(syscall(SYS_gettid));
  stacks_.move_to_this_thread();
  append(trace::Thread{ticks(), thread_});
}

bool Lane::abandon_calls() {
  enclosing = 0;
  const bool was_running = slot_.writer.abandon_calls();
  // Each record is coded against the one before it, which may be half made.
  next_chunk(ticks());
  return was_running;
}

void Lane::next_chunk(Ticks now) noexcept {
  const int saved_errno = errno;
  contain([&] {
    recorder().anchor_if_due();
    while (!recorder().file().next_chunk(slot_, now)) wait_for_room();
    slot_.writer.append(trace::Thread{now, thread_});
    fold_if_due();
  });
  errno = saved_errno;
}

void Lane::upkeep() noexcept {
  contain([this] {
    if (!recorder().has_exited()) next_upkeep_ = ticks() + recorder().ticks_in(kUpkeepSeconds);
    recorder().anchor_if_due();
    flush();
  });
}

void Lane::flush_from_now_on() {
  next_upkeep_ = 0;
  flush();
}

void Lane::note_shutdown() noexcept {
  struct Shutdown {
    std::atomic<bool> is_noted{false};
  };
  if (per_process<Shutdown>().is_noted.exchange(true)) return;
  trace::Operation record;
  record.action = trace::Action::ShutDown;
  contain([&record] { record.api = recorder().intern("Py_Finalize", Need::Essential); });
  record.start = ticks() - 1;
  append(record);
}

void Lane::mark_seen(uint64_t key) noexcept {
  constexpr size_t kMostKeys = 1 << 15;
  contain([&] {
    if (seen_.size() >= kMostKeys) seen_.clear();
    seen_.insert(key);
  });
}

Lane* lend_lane() {
  Lane* const lane = recorder().take_lane();
  lane->adopt();
  return lane;
}

Lane* this_threads_lane() {
  if (this_thread.lane != nullptr) return this_thread.lane;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { has_thread_end = pthread_key_create(&thread_end, return_lane) == 0; });
  this_thread.error_number = &errno;
  this_thread.lane = lend_lane();
  record_early_phases(*this_thread.lane);
  if (has_thread_end) pthread_setspecific(thread_end, this_thread.lane);
  return this_thread.lane;
}

}  // namespace vramtrace::interpose
