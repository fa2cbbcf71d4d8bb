// Threads allocate and free until a timer of the kernel's kills the process. Each counts its returned calls
// in a file, which outlives it. The timer starts when a thread has made so many calls, however busy the
// machine.
//
//   killed COUNTS_FILE CALLS MICROSECONDS
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <iterator>

#include "tests/programs/support.h"

namespace {

// One for each thread. No two sets of them have the same sum, so totals tell whose call is missing.
constexpr size_t kSizes[] = {512, 1536, 4608, 13824};
constexpr size_t kThreads = std::size(kSizes);

using Count = std::atomic<uint64_t>;

// By a system call, since the test may have preloaded an mmap that refuses.
Count* map_counts(const char* path) {
  const int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
  EXPECT(file >= 0 && ftruncate(file, kThreads * sizeof(Count)) == 0);
  const long address = syscall(SYS_mmap, 0, kThreads * sizeof(Count), PROT_WRITE, MAP_SHARED, file, 0);
  EXPECT(address != -1);
  return reinterpret_cast<Count*>(address);
}

void kill_after(long microseconds) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  timer_t timer{};
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer));
  const itimerspec delay{{}, {0, microseconds * 1000 + 1}};
  CHECK(timer_settime(timer, 0, &delay, nullptr));
}

// New stacks keep coming, so that a kill also meets definitions being written.
[[gnu::noinline]] CUdeviceptr allocate_at_depth(size_t bytes, uint64_t depth) {
  return depth > 0 ? allocate_at_depth(bytes, depth - 1) : allocate(bytes);
}

}  // namespace

int main(int count, char** arguments) {
  EXPECT(count == 4);
  Count* const counts = map_counts(arguments[1]);
  const uint64_t calls = std::strtoull(arguments[2], nullptr, 10);
  const long microseconds = std::strtol(arguments[3], nullptr, 10);
  CUcontext context = start_cuda();
  allocate(512);  // Keeps the page, since taking a new one each time would be slow.

  std::atomic<size_t> threads = 0;
  on_threads(kThreads, [&] {
    const size_t thread = threads++;
    CHECK(cuCtxSetCurrent(context));
    for (Count& returned = counts[thread];;) {
      if (returned / 2 == calls / 2) kill_after(microseconds);
      const CUdeviceptr address = allocate_at_depth(kSizes[thread], returned / 256 % 64);
      ++returned;
      CHECK(cuMemFree(address));
      ++returned;
    }
  });
  return kBroken;
}
