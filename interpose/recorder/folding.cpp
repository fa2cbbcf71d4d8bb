#include "interpose/recorder/folding.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "core/folding/fold.h"
#include "core/trace/progress.h"
#include "interpose/base/contain.h"
#include "interpose/recorder/recorder.h"

namespace vramtrace::interpose {
namespace {

constexpr double kShareToFold = 1.0 / 3;
constexpr useconds_t kNapMicroseconds = 200;

struct State {
  std::atomic<bool> is_folding{false};
};

// A free counts from its start but is written when it returns, by when its address may have been reused.
// One that has run for long is still inside the driver, so that was after `time`.
bool awaits_a_call(const trace::FileReader& reader, Ticks time) {
  const Ticks long_ago = ticks() - std::min(ticks(), recorder().ticks_in(1));
  return std::ranges::any_of(reader.running_calls(), [&](const trace::RunningCall& call) {
    return call.start <= time && call.start > long_ago;
  });
}

folding::Result fold_oldest(bool everything) {
  TraceFile& file = recorder().file();
  const Ticks now = ticks();
  for (;;) {
    recorder().flush();
    TraceFile::Input input(file);
    folding::Fold fold(file.path(), std::ref(input));
    const Ticks time = everything ? now : std::min(now, fold.reader().time_when_filled(kShareToFold));
    if (!awaits_a_call(fold.reader(), time))
      return fold.until(time, file.ask(&ChunkBudget::least_reserve_bytes));
    usleep(kNapMicroseconds);
  }
}

void fold_while_due() {
  // A header that is read while it is written can look damaged.
  constexpr int kAttempts = 3;
  TraceFile& file = recorder().file();
  bool everything = false;
  for (int faults = 0; file.is_recording() && file.ask(&ChunkBudget::wants_fold);) {
    try {
      const folding::Result result = fold_oldest(everything);
      const bool is_tight = !file.put_checkpoint(result.checkpoint, result.unused_chunks);
      if (is_tight && everything) file.give_up(kMaxSizeIsTooSmall);
      const bool gained_room =
          result.unused_chunks.size() * trace::kChunkBytes > result.checkpoint.size() + trace::kChunkBytes;
      if (!gained_room && !is_tight) return;
      everything = !gained_room;
      faults = 0;
    } catch (const UserError& fault) {
      if (++faults == kAttempts) file.give_up(fault.what());
    }
  }
}

void* fold_on_this_thread(void* /*unused*/) {
  contain(fold_while_due);
  per_process<State>().is_folding = false;
  return nullptr;
}

bool start_thread() {
  // The thread inherits the mask, and must take none of the program's signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, fold_on_this_thread, nullptr) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) return false;
  pthread_setname_np(thread, "vramtrace");
  pthread_detach(thread);
  return true;
}

}  // namespace

void fold_if_due() noexcept {
  TraceFile& file = recorder().file();
  if (!file.is_recording() || !file.ask(&ChunkBudget::wants_fold) ||
      per_process<State>().is_folding.exchange(true))
    return;
  if (!start_thread()) fold_on_this_thread(nullptr);
}

void wait_for_room() noexcept {
  // Counted in naps, so that a stopped process does not lose patience.
  constexpr int kMostNapsWithoutProgress = 30'000'000 / kNapMicroseconds;
  TraceFile& file = recorder().file();
  uint64_t progress = 0;
  for (int naps = 0; !file.has_room_for_events(); ++naps) {
    fold_if_due();
    usleep(kNapMicroseconds);
    if (const uint64_t chunks = trace::chunks_replayed; std::exchange(progress, chunks) != chunks) naps = 0;
    if (naps == kMostNapsWithoutProgress) file.give_up("folding it has stalled");
  }
}

}  // namespace vramtrace::interpose
