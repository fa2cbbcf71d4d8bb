#include "tests/programs/support.h"

namespace {

CUcontext context = nullptr;

// Each thread frees what another left in the slot, and the driver hands that address out again at once.
void free_each_others_memory() {
  CUdeviceptr slot = allocate(4096);
  on_threads(4, [&] {
    CHECK(cuCtxSetCurrent(context));
    for (int i = 0; i < 20000; ++i)
      CHECK(cuMemFree(__atomic_exchange_n(&slot, allocate(4096), __ATOMIC_ACQ_REL)));
  });
}

void many_short_threads() {
  for (int round = 0; round < 500; ++round) {
    on_threads(4, [] {
      CHECK(cuCtxSetCurrent(context));
      allocate_and_free(1);
    });
  }
}

// Thread-specific data is destroyed after thread_local objects, a tracer's among them.
void free_while_the_thread_ends() {
  pthread_key_t key{};
  CHECK(pthread_key_create(&key,
                           [](void* address) { CHECK(cuMemFree(reinterpret_cast<CUdeviceptr>(address))); }));
  on_threads(8, [&] {
    CHECK(cuCtxSetCurrent(context));
    CHECK(pthread_setspecific(key, reinterpret_cast<void*>(allocate(kMiB))));
  });
}

}  // namespace

int main(int, char** arguments) {
  context = start_cuda();
  return play(arguments, {SCENARIO(free_each_others_memory), SCENARIO(many_short_threads),
                          SCENARIO(free_while_the_thread_ends)});
}
