// Ways of taking device memory on the simulated driver, other than allocating it.
#pragma once

#include <array>
#include <utility>

#include "tests/drivers/cuda/extras.h"
#include "tests/programs/support.h"

inline void take_unseen(size_t bytes) { CHECK(FIND(load("libcuda.so.1"), simTakeMemory)(bytes)); }

// 4 MiB of code, and 4,100 MiB of local memory once it is launched.
inline std::pair<CUmodule, CUfunction> load_stencil() {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CHECK(cuModuleLoadData(&module, "fill code=1MiB\nstencil code=3MiB local=16KiB us=10 params=4,8"));
  CHECK(cuModuleGetFunction(&kernel, module, "stencil"));
  return {module, kernel};
}

inline void launch(CUfunction kernel) {
  CHECK(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));  // site: launch
}

// 70 MiB.
inline std::array<CUstream, 128> create_streams() {
  std::array<CUstream, 128> streams{};
  for (CUstream& stream : streams) CHECK(cuStreamCreateWithPriority(&stream, 0, 0));
  return streams;
}

inline CUgraph end_capture_with_temporary(CUstream stream, size_t bytes) {
  CUdeviceptr address = 0;
  CUgraph graph = nullptr;
  CHECK(cuMemAllocAsync(&address, bytes, stream));
  CHECK(cuMemFreeAsync(address, stream));
  CHECK(cuStreamEndCapture(stream, &graph));
  return graph;
}

inline CUdeviceptr allocate_managed(size_t bytes) {
  CUdeviceptr address = 0;
  CHECK(cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
  return address;
}

inline void prefetch_to_first_device(CUdeviceptr address, size_t bytes) {
  CHECK(cuMemPrefetchAsync(address, bytes, on_first_device().location, 0, nullptr));
}
