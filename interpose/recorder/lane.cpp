#include "interpose/recorder/lane.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "interpose/base/contain.h"
#include "interpose/recorder/folding.h"
#include "interpose/recorder/phases.h"

namespace vramtrace::interpose {
namespace {

constexpr double kSlowSeconds = 20e-6;
constexpr double kUpkeepSeconds = 0.02;

constinit pthread_key_t thread_end;
constinit bool has_thread_end = false;

void return_lane(void* /*unused*/) {
  // Destructors that run later take a lane again, and glibc then calls this again.
  Lane* const lane = std::exchange(this_thread.lane, nullptr);
  if (lane != nullptr && this_thread.open_apis == 0) contain([lane] { recorder().return_lane(lane); });
}

}  // namespace

Lane::Lane(uint32_t id) : slow_ticks_(recorder().ticks_in(kSlowSeconds)) { slot_.lane = id; }

void Lane::adopt() {
  thread_ = static_cast<uint32_t>(syscall(SYS_gettid));
  append(trace::Thread{ticks(), thread_});
}

void Lane::next_chunk(Ticks now) noexcept {
  const int saved_errno = errno;
  contain([&] {
    recorder().anchor_if_due();
    while (!recorder().file().next_chunk(slot_, now)) wait_for_room();
    fold_if_due();
  });
  slot_.writer.append(trace::Thread{now, thread_});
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

void Lane::mark_seen(uint64_t key) noexcept {
  constexpr size_t kMostKeys = 1 << 15;
  contain([&] {
    if (seen_.size() >= kMostKeys) seen_.clear();
    seen_.insert(key);
  });
}

Lane* take_lane_for_this_thread() noexcept {
  this_thread.error_number = &errno;
  const int saved_errno = errno;
  contain([] {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { has_thread_end = pthread_key_create(&thread_end, return_lane) == 0; });
    Lane* const lane = recorder().take_lane();
    lane->adopt();
    this_thread.lane = lane;
    record_early_phases(*lane);
    if (has_thread_end) pthread_setspecific(thread_end, lane);
  });
  errno = saved_errno;
  return this_thread.lane;
}

void forget_this_threads_lane() { this_thread.lane = nullptr; }

}  // namespace vramtrace::interpose
