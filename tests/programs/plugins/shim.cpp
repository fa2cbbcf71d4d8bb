// Somebody else's interposer, which finds the driver with dlsym and so reaches the hooks a second time.
#include "tests/programs/support.h"

extern "C" CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  std::printf("shim saw %zu bytes\n", bytes);
  return FIND(load("libcuda.so.1"), cuMemAlloc_v2)(address, bytes);
}
