// Rule 6: one thread is stuck in the driver or holds a lock of the loader, and the others go on.
#include <link.h>

#include "tests/programs/support.h"

namespace {

CUcontext context = nullptr;

// The test makes the driver hang on this size, and says when it does.
void stuck_in_the_driver() {
  const auto hang = [](void*) -> void* {
    CHECK(cuCtxSetCurrent(context));
    allocate(kGiB);
    return nullptr;
  };
  pthread_t thread{};
  CHECK(pthread_create(&thread, nullptr, hang, nullptr));
  wait_for_test();
  allocate_and_free(20000);
}

// Each depth is a stack that has not been seen, so a tracer has to unwind it.
[[gnu::noinline]] void allocate_at_depth(int depth) {
  if (depth > 0) allocate_at_depth(depth - 1);
  allocate_and_free(1);
}

void beside_new_stacks(void (*under_loader_lock)()) {
  auto other = [] {
    CHECK(cuCtxSetCurrent(context));
    for (int round = 0; round < 100; ++round) allocate_at_depth(99);
  };
  const Thread thread(other);
  for (int round = 0; round < 100; ++round) under_loader_lock();
}

void loading_plugins() {
  beside_new_stacks([] { CHECK(dlclose(load("libstatic_buffer.so"))); });
}

void listing_modules() {
  beside_new_stacks([] {
    dl_iterate_phdr(
        [](dl_phdr_info*, size_t, void*) {
          allocate_and_free(2);
          return 1;
        },
        nullptr);
  });
}

}  // namespace

int main(int, char** arguments) {
  context = start_cuda();
  return play(arguments,
              {SCENARIO(stuck_in_the_driver), SCENARIO(loading_plugins), SCENARIO(listing_modules)});
}
