// Prints what each step takes from the device in MiB, as NVML sees it. Most of it has no allocation call.
#include <nvml.h>

#include "tests/programs/steps.h"

namespace {

nvmlDevice_t device = nullptr;

void report(const char* step) {
  static long long before = 0;
  nvmlMemory_t memory{};
  CHECK(nvmlDeviceGetMemoryInfo(device, &memory));
  const auto used = static_cast<long long>(memory.used / kMiB);
  std::printf("%s: %lld\n", step, used - before);
  before = used;
}

void allocations() {
  for (int i = 0; i < 8; ++i) allocate(2 * kMiB + 1);
  report("large");
  for (int i = 0; i < 8; ++i) allocate(1);
  report("small");
  CUdeviceptr address = 0;
  CHECK(cuMemAllocAsync(&address, 33 * kMiB, nullptr));
  CHECK(cuMemFreeAsync(address, nullptr));
  report("pool");
  CHECK(cuStreamSynchronize(nullptr));
  report("synchronise");
  take_unseen(256 * kMiB);
  report("unseen");
}

void kernels() {
  const auto [module, kernel] = load_stencil();
  report("module");
  for (const char* step : {"first launch", "second launch"}) {
    launch(kernel);
    report(step);
  }
  size_t offset = 0;
  CHECK(cuFuncGetParamInfo(kernel, 1, &offset, nullptr));
  EXPECT(offset == 8);
  CHECK(cuModuleUnload(module));
  report("unload");
}

CUstream capturing_stream() {
  CUstream stream = create_streams().back();
  report("streams");
  CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  return stream;
}

void graphs() {
  CUstream stream = capturing_stream();
  CUgraph graph = end_capture_with_temporary(stream, 256 * kMiB);
  CUgraphExec executable = nullptr;
  report("capture");
  CHECK(cuGraphInstantiate(&executable, graph, 0));
  report("instantiate");
  CHECK(cuGraphLaunch(executable, stream));
  CHECK(cuStreamSynchronize(stream));
  report("launch");
  CHECK(cuDeviceGraphMemTrim(0));
  report("trim");
}

void pool_query_in_capture() {
  CUmemoryPool pool = nullptr;
  CHECK(cuDeviceGetMemPool(&pool, 0));
  CUstream stream = capturing_stream();
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  for (const char* step : {"status after relaxed query", "status after plain query"}) {
    cuuint64_t reserved = 0;
    CUstreamCaptureStatus status{};
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));
    cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);
    CHECK(cuStreamIsCapturing(stream, &status));
    std::printf("%s: %d\n", step, status);
  }
}

void limits() {
  for (const size_t bytes : {4096, 1024}) {
    CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes));
    report(bytes == 4096 ? "larger stack" : "default stack");
  }
}

void processes() {
  nvmlProcessInfo_t running[4] = {};
  unsigned count = 4;
  CHECK(nvmlDeviceGetComputeRunningProcesses_v3(device, &count, running));
  unsigned long long own_and_others[2] = {};
  for (unsigned i = 0; i < count; ++i) {
    own_and_others[running[i].pid == static_cast<unsigned>(getpid()) ? 0 : 1] += running[i].usedGpuMemory;
  }
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  CHECK(cuMemGetInfo(&free_bytes, &total_bytes));
  std::printf("own: %llu\nothers: %llu\ndevice-wide: %zu\n", own_and_others[0] / kMiB,
              own_and_others[1] / kMiB, (total_bytes - free_bytes) / kMiB);
}

void managed() {
  prefetch_to_first_device(allocate_managed(64 * kMiB), 64 * kMiB);
  report("prefetch");
  processes();
}

}  // namespace

int main(int, char** arguments) {
  CHECK(nvmlInit_v2());
  CHECK(nvmlDeviceGetHandleByUUID("GPU-513ac0de-0102-0304-0506-0708090a0b00", &device));
  start_cuda();
  report("context");
  return play(arguments,
              {SCENARIO(allocations), SCENARIO(kernels), SCENARIO(graphs), SCENARIO(pool_query_in_capture),
               SCENARIO(limits), SCENARIO(processes), SCENARIO(managed)});
}
