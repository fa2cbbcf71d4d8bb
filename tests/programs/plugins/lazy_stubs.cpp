// Exports the names of the driver and of cuFFT, and opens each library only inside the first call, as
// TensorFlow does.
#include "tests/programs/support.h"
// After the driver's header, which must be the first to declare CUDA's types.
#include <cufft.h>

#define IN_DRIVER(name) FIND(load("libcuda.so.1"), name)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned flags) { return IN_DRIVER(cuInit)(flags); }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return IN_DRIVER(cuDevicePrimaryCtxRetain)(context, device);
}
CUresult cuCtxSetCurrent(CUcontext context) { return IN_DRIVER(cuCtxSetCurrent)(context); }
// This one ends in a jump, and so leaves no frame.
CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  static const auto real = IN_DRIVER(cuMemAlloc_v2);
  return real(address, bytes);
}
cufftResult cufftPlan1d(cufftHandle* plan, int length, cufftType type, int batch) {
  return FIND(load("libcufft.so.12"), cufftPlan1d)(plan, length, type, batch);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
