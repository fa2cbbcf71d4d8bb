// Programs whose memory over time matters: for `top` to follow, and for the chart.
#include <atomic>

#include "tests/programs/support.h"

namespace {

void in_stages() {
  start_cuda();
  CUdeviceptr first = 0;
  CUdeviceptr kept = 0;
  CHECK(cuMemAlloc(&first, 10 * kMiB));  // site: first
  wait_for_test();
  allocate_and_free(20000);
  CHECK(cuMemAlloc(&kept, 30 * kMiB));  // site: second
  CHECK(cuMemFree(first));
  wait_for_test();
  start_cuda(1);
  CHECK(cuMemAlloc(&kept, 700 * kMiB));  // site: other device
  wait_for_test();
}

// A free that was replayed before its allocation would leave more than the one block.
void freeing_across_threads() {
  CUcontext context = start_cuda();
  CUdeviceptr slot = allocate(4096);
  std::atomic<bool> stop = false;
  auto churn = [&] {
    on_threads(3, [&] {
      CHECK(cuCtxSetCurrent(context));
      while (!stop) {
        CHECK(cuMemFree(__atomic_exchange_n(&slot, allocate(4096), __ATOMIC_ACQ_REL)));
        usleep(20);
      }
    });
  };
  const Thread churner(churn);
  wait_for_test();
  stop = true;
}

void brief_spike() {
  start_cuda();
  allocate_and_free(20000);
  CHECK(cuMemFree(allocate(4 * kGiB)));
  allocate_and_free(20000);
}

}  // namespace

int main(int, char** arguments) {
  return play(arguments, {SCENARIO(in_stages), SCENARIO(freeing_across_threads), SCENARIO(brief_spike)});
}
