// Programs for the gate. GROW, in MiB, plants a regression on each scenario's line marked "grown".
#include <atomic>
#include <random>

#include "tests/programs/support.h"

// A macro, so that the line that uses it is the site.
#define ALLOCATE(bytes) (CHECK(cuMemAlloc(&allocated, bytes)), allocated)

namespace {

thread_local CUdeviceptr allocated = 0;
CUcontext context = nullptr;

size_t setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::strtoul(value, nullptr, 10) * kMiB : 0;
}

void pause_at_random() { usleep(std::random_device()() % 1500); }

void hold(CUdeviceptr address) {
  pause_at_random();
  CHECK(cuMemFree(address));
  pause_at_random();
}

template <class Work>
void on_workers(int count, Work work) {
  std::atomic<int> next = 0;
  on_threads(count, [&] {
    CHECK(cuCtxSetCurrent(context));
    work(next++);
  });
}

void steady() {
  const CUdeviceptr model = ALLOCATE(600 * kMiB);                      // site: model
  const CUdeviceptr scratch = ALLOCATE(400 * kMiB + setting("GROW"));  // site: steady grown
  CHECK(cuMemFree(scratch));
  CHECK(cuMemFree(model));
  if (setting("LEAK") != 0) CHECK(cuMemAlloc(&allocated, setting("LEAK")));        // site: leak
  if (setting("FAIL") != 0) EXPECT(cuMemAlloc(&allocated, setting("FAIL")) != 0);  // site: failure
}

// At most 1,000 MiB at once.
void unsynchronised() {
  const CUdeviceptr model = ALLOCATE(400 * kMiB);
  on_workers(4, [](int worker) {
    for (int round = 0; round < 3; ++round) {
      const size_t bytes = (worker + 1) * (60 * kMiB) + (worker == 0 ? setting("GROW") : 0);
      hold(ALLOCATE(bytes));  // site: unsynchronised grown
    }
  });
  CHECK(cuMemFree(model));
}

void handed_over() {
  std::atomic<CUdeviceptr> batches[8] = {};
  on_workers(2, [&](int worker) {
    for (auto& batch : batches) {
      pause_at_random();
      if (worker == 0) batch = ALLOCATE(100 * kMiB + setting("GROW"));  // site: handed_over grown
      while (batch == 0) usleep(100);
      if (worker == 1) CHECK(cuMemFree(batch));
    }
  });
}

void short_threads() {
  for (int round = 0; round < 20; ++round) {
    on_workers(3, [round](int worker) {
      hold(ALLOCATE(100 * kMiB + (round + worker == 0 ? setting("GROW") : 0)));  // site: short_threads grown
    });
  }
}

void pool() {
  std::atomic<size_t> next = 1;
  on_workers(4, [&](int /*worker*/) {
    for (size_t task = next++; task <= 10; task = next++)
      hold(ALLOCATE(task % 7 * (50 * kMiB + setting("GROW")) + kMiB));  // site: pool grown
  });
}

}  // namespace

namespace torch::autograd {

struct Engine {
  [[gnu::noinline]] static CUdeviceptr thread_main(CUdeviceptr activations) {
    CHECK(cuMemFree(activations));
    return ALLOCATE(100 * kMiB);
  }
};

}  // namespace torch::autograd

namespace at::cuda {

[[gnu::noinline]] void setWorkspaceForHandle() { CHECK(cuMemAlloc(&allocated, 32 * kMiB)); }

}  // namespace at::cuda

namespace {

void first_test() {
  CHECK(find<int(const char*, const char*, uint64_t)>(RTLD_DEFAULT, "vramtrace_begin_test")("first", nullptr,
                                                                                            0));
  at::cuda::setWorkspaceForHandle();
  CHECK(cuMemFree(ALLOCATE(2 * kMiB)));
  find<void()>(RTLD_DEFAULT, "vramtrace_end_test")();
}

// The main thread waits for each backward pass, as in PyTorch.
void autograd() {
  for (int step = 0; step < 5; ++step) {
    CUdeviceptr gradients = 0;
    const CUdeviceptr activations = ALLOCATE(300 * kMiB);
    on_workers(1, [&](int /*worker*/) { gradients = torch::autograd::Engine::thread_main(activations); });
    CHECK(cuMemFree(gradients));
  }
}

}  // namespace

int main(int, char** arguments) {
  context = start_cuda();
  return play(arguments, {SCENARIO(steady), SCENARIO(unsynchronised), SCENARIO(handed_over),
                          SCENARIO(short_threads), SCENARIO(pool), SCENARIO(autograd), SCENARIO(first_test)});
}
