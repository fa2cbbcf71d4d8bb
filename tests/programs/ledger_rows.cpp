// Plants a known size in each row of the ledger.
#include <atomic>

#include "tests/programs/steps.h"

namespace vendor {

[[gnu::noinline]] CUdeviceptr reserve(size_t bytes) {
  CUdeviceptr address = 0;
  CHECK(cuMemAlloc(&address, bytes));  // site: vendor
  return address;
}

}  // namespace vendor

namespace {

void rounding() {
  for (int i = 0; i < 8; ++i) allocate(3 * kMiB);
}

CUdeviceptr from_pool() {
  CUdeviceptr first = 0;
  CUdeviceptr second = 0;
  CHECK(cuMemAllocAsync(&first, 8 * kMiB, nullptr));
  CHECK(cuMemAllocAsync(&second, 40 * kMiB, nullptr));
  return second;
}

void pool() { from_pool(); }

void pool_after_event() {
  CUevent event = nullptr;
  CHECK(cuMemFreeAsync(from_pool(), nullptr));
  CHECK(cuEventCreate(&event, 0));
  CHECK(cuEventSynchronize(event));
}

void kernel() { launch(load_stencil().second); }
void module_unloaded() { CHECK(cuModuleUnload(load_stencil().first)); }
void stack_limit() { CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096)); }
void streams() { create_streams(); }

void streams_destroyed() {
  for (CUstream stream : create_streams()) CHECK(cuStreamDestroy(stream));
}

void graph() {
  CUstream stream = nullptr;
  CUgraphExec executable = nullptr;
  CHECK(cuStreamCreate(&stream, 0));
  CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(cuGraphInstantiate(&executable, end_capture_with_temporary(stream, 256 * kMiB), 0));
  CHECK(cuGraphLaunch(executable, stream));
  CHECK(cuStreamDestroy(stream));
}

void graph_trimmed() {
  graph();
  CHECK(cuDeviceGraphMemTrim(0));
}

void managed() {
  std::memset(reinterpret_cast<void*>(allocate_managed(4 * kMiB)), 1, 4 * kMiB);
  prefetch_to_first_device(allocate_managed(64 * kMiB), 64 * kMiB);
}

void context_detached() {
  CUcontext context = nullptr;
  CHECK(cuCtxCreate(&context, nullptr, 0, 0));
  allocate(8 * kMiB);
  // By name, because the header marks it as deprecated.
  CHECK(find<CUresult(CUcontext)>(RTLD_DEFAULT, "cuCtxDetach")(context));
  start_cuda();
  allocate(2 * kMiB);
}

void unseen_then_module() {
  take_unseen(256 * kMiB);
  load_stencil();
}

void everything() {
  for (const auto plant : {rounding, pool, graph, streams, kernel, managed}) plant();
  take_unseen(256 * kMiB);
}

// The test holds the load up, so that the other thread allocates while it is being measured.
void allocations_during_load() {
  std::atomic<bool> loaded = false;
  auto keep_allocating = [&loaded] {
    start_cuda();
    for (; !loaded; usleep(2000)) allocate(2 * kMiB);
  };
  const Thread other(keep_allocating);
  load_stencil();
  loaded = true;
}

// For a card of 4 GiB, of which another process has 1 GiB.
void rise_fail_and_fall() {
  CHECK(cuMemFree(allocate(2 * kGiB)));
  const CUdeviceptr held = allocate(kGiB);
  CUdeviceptr refused = 0;
  EXPECT(cuMemAlloc(&refused, 3 * kGiB) == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuMemFree(held));
  vendor::reserve(16 * kMiB);  // site: caller
}

void recover() {
  CUdeviceptr address = 0;
  for (size_t bytes = 128 * kGiB; cuMemAlloc(&address, bytes) != CUDA_SUCCESS;) bytes /= 2;
}

}  // namespace

int main(int, char** arguments) {
  start_cuda();
  return play(arguments,
              {SCENARIO(rounding), SCENARIO(pool), SCENARIO(pool_after_event), SCENARIO(kernel),
               SCENARIO(module_unloaded), SCENARIO(stack_limit), SCENARIO(streams),
               SCENARIO(streams_destroyed), SCENARIO(graph), SCENARIO(graph_trimmed), SCENARIO(managed),
               SCENARIO(context_detached), SCENARIO(unseen_then_module), SCENARIO(everything),
               SCENARIO(allocations_during_load), SCENARIO(rise_fail_and_fall), SCENARIO(recover)});
}
