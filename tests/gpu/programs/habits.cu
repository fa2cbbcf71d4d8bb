// Bad habits with GPU memory, through the runtime API. With "repaired", each follows the report's advice.
// It prints what the habit cost, in milliseconds or MiB. Usage: habits NAME [repaired]
#include <cufft.h>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include <chrono>
#include <cstring>
#include <map>
#include <string>
#include <thread>

#include "driver.h"

namespace {

constexpr size_t kMiB = size_t{1} << 20;
bool repaired = false;

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

struct Span {
  size_t count;
  float* values;
};

__global__ void scale(Span span) {
  for (size_t at = blockIdx.x * blockDim.x + threadIdx.x; at < span.count; at += gridDim.x * blockDim.x)
    span.values[at] *= 2;
}

template <int Floats>
__global__ void histogram(float* out, int index) {
  volatile float bins[Floats];
  for (int at = 0; at < Floats; ++at) bins[at] = at * index;
  *out = bins[index];
}

template <class Work>
double milliseconds_for(Work&& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  CHECK(cudaDeviceSynchronize());
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

template <class Work>
double mebibytes_for(Work&& work) {
  size_t before = 0;
  size_t after = 0;
  size_t total = 0;
  CHECK(cudaMemGetInfo(&before, &total));
  milliseconds_for(work);
  CHECK(cudaMemGetInfo(&after, &total));
  return (static_cast<double>(before) - static_cast<double>(after)) / kMiB;
}

template <class T = float>
T* allocate(size_t bytes) {
  T* address = nullptr;
  CHECK(cudaMalloc(&address, bytes));
  return address;
}

// Hands Thrust the same buffer every time.
struct KeptBuffer {
  using value_type = char;
  char* buffer = nullptr;
  char* allocate(std::ptrdiff_t bytes) {
    return buffer = buffer != nullptr ? buffer : ::allocate<char>(bytes);
  }
  void deallocate(char* /*buffer*/, size_t /*bytes*/) {}
};

double hidden_temporary() {
  constexpr size_t kKeys = 80'000'000;
  int* const keys = allocate<int>(kKeys * sizeof(int));
  KeptBuffer kept;
  return milliseconds_for([&] {
    for (int sort = 0; sort < 40; ++sort) {
      if (repaired)
        thrust::sort(thrust::cuda::par(kept), keys, keys + kKeys);
      else
        thrust::sort(thrust::device, keys, keys + kKeys);
    }
  });
}

double scratch_in_a_loop() {
  float* scratch = repaired ? allocate(48 * kMiB) : nullptr;
  return milliseconds_for([&] {
    for (int step = 0; step < 1000; ++step) {
      if (!repaired) scratch = allocate(48 * kMiB);
      scale<<<128, 256>>>({1024, scratch});
      CHECK(cudaDeviceSynchronize());
      if (!repaired) CHECK(cudaFree(scratch));
    }
  });
}

double blocking_free() {
  float* const kept = allocate(4 * kMiB);
  return milliseconds_for([&] {
    for (int step = 0; step < 8; ++step) {
      float* const scratch = repaired ? kept : allocate(4 * kMiB);
      spin<<<1, 1>>>(40'000'000);
      if (!repaired) CHECK(cudaFree(scratch));
      std::this_thread::sleep_for(std::chrono::milliseconds(20));  // The CPU's share of the step.
    }
  });
}

double pool_regrowth() {
  cudaMemPool_t pool = nullptr;
  uint64_t threshold = repaired ? 128 * kMiB : 0;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  return milliseconds_for([&] {
    for (int step = 0; step < 2000; ++step) {
      float* scratch = nullptr;
      CHECK(cudaMallocAsync(&scratch, 100 * kMiB, cudaStreamPerThread));
      scale<<<128, 256, 0, cudaStreamPerThread>>>({1024, scratch});
      CHECK(cudaFreeAsync(scratch, cudaStreamPerThread));
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    }
  });
}

double migration() {
  Span span{8 * kMiB, nullptr};
  CHECK(cudaMallocManaged(&span.values, span.count * sizeof(float)));
  double in_kernels = 0;
  for (int step = 0; step < 20; ++step) {
    std::memset(span.values, 0, span.count * sizeof(float));
    in_kernels += milliseconds_for([&] {
      if (repaired)
        CHECK(
            cudaMemPrefetchAsync(span.values, span.count * sizeof(float), {cudaMemLocationTypeDevice, 0}, 0));
      scale<<<128, 256>>>(span);
    });
  }
  return in_kernels;
}

double local_memory() {
  float* const out = allocate(4);
  return mebibytes_for(
      [&] { repaired ? histogram<128><<<1, 1>>>(out, 3) : histogram<4096><<<1, 1>>>(out, 3); });
}

double growth() {
  return mebibytes_for([] {
    float* const kept = allocate(3 * kMiB);
    for (int step = 0; step < 300; ++step) {
      scale<<<128, 256>>>({1024, repaired ? kept : allocate(3 * kMiB)});
      CHECK(cudaDeviceSynchronize());
    }
  });
}

double spike() {
  allocate(512 * kMiB);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  size_t free = 0;
  size_t card = 0;
  CHECK(cudaMemGetInfo(&free, &card));
  float* workspace = nullptr;
  const double taken = mebibytes_for([&] { workspace = allocate(repaired ? 64 * kMiB : card / 8 * 3); });
  CHECK(cudaFree(workspace));
  for (int step = 0; step < 20; ++step) CHECK(cudaFree(allocate(kMiB)));
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  return taken;
}

template <bool Destroys>
double replanning() {
  cufftHandle plan = 0;
  CHECK(cufftPlan2d(&plan, 2048, 2048, CUFFT_C2C));
  auto* const data = allocate<cufftComplex>(2048 * 2048 * sizeof(cufftComplex));
  return milliseconds_for([&] {
    for (int step = 0; step < 150; ++step) {
      if (!repaired && Destroys) CHECK(cufftDestroy(plan));
      if (!repaired) CHECK(cufftPlan2d(&plan, 2048, 2048, CUFFT_C2C));
      CHECK(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
      CHECK(cudaDeviceSynchronize());
    }
  });
}

double awkward_length() {
  cufftHandle plan = 0;
  const int length = repaired ? 384 : 383;
  return mebibytes_for([&] { CHECK(cufftPlan3d(&plan, 120, length, length, CUFFT_D2Z)); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, double (*)()> habits{{"hidden-temporary", hidden_temporary},
                                                   {"scratch-in-a-loop", scratch_in_a_loop},
                                                   {"blocking-free", blocking_free},
                                                   {"pool-regrowth", pool_regrowth},
                                                   {"migration", migration},
                                                   {"local-memory", local_memory},
                                                   {"growth", growth},
                                                   {"spike", spike},
                                                   {"replanning", replanning<true>},
                                                   {"piled-up-plans", replanning<false>},
                                                   {"awkward-length", awkward_length}};
  repaired = argc > 2;
  CHECK(cudaFree(nullptr));
  std::printf("cost %f\n", habits.at(argc > 1 ? argv[1] : "")());
}
