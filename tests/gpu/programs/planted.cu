// Takes a known amount for each row of the ledger, prints those amounts, and exits holding them.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>

#include "driver.h"

namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr int kLocalFloats = 1024;

__device__ char table[64 * kMiB];

__global__ void touch(char* bytes, size_t count) {
  for (size_t at = threadIdx.x * size_t{4096}; at < count; at += size_t{4096} * blockDim.x)
    bytes[at] += table[0];
}

__global__ void spill(float* out, int index) {
  volatile float local[kLocalFloats];
  for (int at = 0; at < kLocalFloats; ++at) local[at] = at * index;
  *out = local[index];
}

// An independent witness for what only the driver can know.
int64_t footprint() {
  struct Process {
    unsigned pid;
    uint64_t bytes;
    unsigned instances[2];
  } processes[256];
  static void* const nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  const auto call = [](const char* name, auto... arguments) {
    CHECK(reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(nvml, name))(arguments...));
  };
  char bus[32];
  void* device = nullptr;
  unsigned count = 256;
  CHECK(cuDeviceGetPCIBusId(bus, sizeof bus, 0));
  call("nvmlInit_v2");
  call("nvmlDeviceGetHandleByPciBusId_v2", &bus[0], &device);
  call("nvmlDeviceGetComputeRunningProcesses_v3", device, &count, &processes[0]);
  for (unsigned at = 0; at < count; ++at) {
    if (processes[at].pid == static_cast<unsigned>(getpid())) return processes[at].bytes;
  }
  return 0;
}

void planted(const char* row, size_t bytes) { std::fprintf(stderr, "planted %s %zu\n", row, bytes); }

// dlvsym is not hooked, and leads to the dlsym that is not either.
void take_behind_the_hooks(size_t bytes) {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* const glibc_dlsym = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5");
  void* const allocate = reinterpret_cast<decltype(&dlsym)>(glibc_dlsym)(driver, "cuMemAlloc_v2");
  CUdeviceptr address = 0;
  CHECK(reinterpret_cast<decltype(&cuMemAlloc)>(allocate)(&address, bytes));
}

}  // namespace

int main() {
  use_first_device();
  planted("context", footprint());

  void* buffer = nullptr;
  for (int count = 0; count < 8; ++count) CHECK(cudaMalloc(&buffer, 2 * kMiB + 1));
  planted("allocations", 8 * (2 * kMiB + 1));
  planted("rounding", 8 * (2 * kMiB - 1));

  take_behind_the_hooks(256 * kMiB);
  planted("unexplained", 256 * kMiB);

  touch<<<1, 256>>>(static_cast<char*>(buffer), 1);
  planted("code", sizeof table);

  cudaDeviceProp card{};
  cudaFuncAttributes kernel{};
  size_t default_stack = 0;
  CHECK(cudaGetDeviceProperties(&card, 0));
  CHECK(cudaFuncGetAttributes(&kernel, spill));
  CHECK(cudaDeviceGetLimit(&default_stack, cudaLimitStackSize));
  spill<<<1, 1>>>(static_cast<float*>(buffer), 3);
  planted("local_memory", (kernel.localSizeBytes - default_stack) * card.multiProcessorCount *
                              card.maxThreadsPerMultiProcessor);

  const int64_t before_streams = footprint();
  cudaStream_t stream = nullptr;
  for (int count = 0; count < 128; ++count) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  planted("streams", footprint() - before_streams);

  cudaMemPool_t pool = nullptr;
  uint64_t keep_everything = UINT64_MAX;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything));
  CHECK(cudaMallocAsync(&buffer, 128 * kMiB, stream));
  CHECK(cudaFreeAsync(buffer, stream));
  planted("pool_unused", 128 * kMiB);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMallocAsync(&buffer, 192 * kMiB, stream));
  touch<<<1, 256, 0, stream>>>(static_cast<char*>(buffer), 192 * kMiB);
  CHECK(cudaFreeAsync(buffer, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph, 0));
  CHECK(cudaGraphLaunch(runnable, stream));
  planted("graphs", 192 * kMiB);

  CHECK(cudaMallocManaged(&buffer, 32 * kMiB));
  touch<<<1, 256>>>(static_cast<char*>(buffer), 32 * kMiB);
  planted("managed", 32 * kMiB);

  CHECK(cudaDeviceSynchronize());
  std::puts("done");
}
