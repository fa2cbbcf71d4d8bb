// A preload that answers the pool's calls at once and shares nothing between threads, as no real driver does.
// What is left of a pair's time is vramtrace's.
#include <cuda.h>

#include <atomic>

namespace {

std::atomic<CUdeviceptr> threads{0};
thread_local CUdeviceptr fresh = 0;
thread_local CUdeviceptr freed = 0;

}  // namespace

CUresult cuMemAllocAsync(CUdeviceptr* dptr, size_t /*bytesize*/, CUstream /*hStream*/) {
  if (fresh == 0) fresh = ++threads << 32;
  *dptr = freed != 0 ? freed : fresh += 1 << 20;
  freed = 0;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream /*hStream*/) {
  freed = dptr;
  return CUDA_SUCCESS;
}
