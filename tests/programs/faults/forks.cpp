// Forks while other threads are anywhere in a tracer: appending, changing chunks, unwinding or starting up.
// It prints how many calls those threads made.
#include <atomic>
#include <cstdint>

#include "tests/programs/support.h"

namespace {

constexpr int kChildren = 40;
constexpr uint64_t kMostCallsForEachChild = 3000;

// Each number is another stack, which a tracer has to unwind and define.
[[gnu::noinline]] void through_path(uint64_t path, void (*call)()) {
  if (path == 0) return call();
  if (path % 2 == 0) {
    through_path(path / 2, call);
    asm volatile("nop");  // Keeps the two calls apart.
  } else {
    through_path(path / 2, call);
  }
}

void fork_beside(void (*call)(), void (*in_child)()) {
  std::atomic<int> forked = 0;
  std::atomic<uint64_t> calls = 0;
  auto load = [&] {
    // Short threads take and return lanes. They rest if the forking thread is starved.
    while (forked < kChildren) {
      on_threads(3, [&] {
        for (int turn = 0; turn < 200 && calls < (forked + 1) * kMostCallsForEachChild; ++turn)
          through_path(calls++ / 64, call);
      });
    }
  };
  {
    const Thread thread(load);
    pid_t children[kChildren];
    for (pid_t& child : children) {
      for (const uint64_t before = forked * (kMostCallsForEachChild / 4); calls <= before;) sched_yield();
      child = start_child(in_child);
      ++forked;
    }
    for (const pid_t child : children) wait_for_child(child);
  }
  std::printf("%lu\n", calls.load());
}

void fail_to_allocate() {
  CUdeviceptr address = 0;
  EXPECT(cuMemAlloc(&address, 4096) == CUDA_ERROR_NOT_INITIALIZED);
}

// The driver serves no child of a process that has used it.
void parent_allocates() {
  static CUcontext context = start_cuda();
  allocate(4096);
  fork_beside(
      [] {
        CHECK(cuCtxSetCurrent(context));
        allocate_and_free(1);
      },
      fail_to_allocate);
}

void children_allocate() {
  fail_to_allocate();
  fork_beside(fail_to_allocate, [] {
    start_cuda();
    allocate_and_free(100);
  });
}

}  // namespace

int main(int, char** arguments) {
  return play(arguments, {SCENARIO(parent_allocates), SCENARIO(children_allocate)});
}
