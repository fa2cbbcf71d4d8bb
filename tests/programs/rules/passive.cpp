// Rule 5: tracing starts nothing, waits for nothing and leaves a capture alone.
#include "tests/programs/support.h"

namespace {

void before_init() {
  CUdeviceptr address = 0;
  int count = 0;
  EXPECT(cuMemAlloc(&address, kMiB) == CUDA_ERROR_NOT_INITIALIZED);
  EXPECT(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED);
}

void before_any_context() {
  CUdeviceptr address = 0;
  unsigned flags = 0;
  int active = 1;
  CHECK(cuInit(0));
  EXPECT(cuMemAlloc(&address, kMiB) == CUDA_ERROR_INVALID_CONTEXT);
  CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  EXPECT(active == 0);
}

// The test makes these calls slow, which is when a tracer wants to read the pool.
void during_capture() {
  start_cuda();
  CUstream captured = nullptr;
  CUstream other = nullptr;
  CHECK(cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING));
  CHECK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
  CHECK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (CUstream stream : {captured, other}) {
    CUdeviceptr address = 0;
    CHECK(cuMemAllocAsync(&address, 256 * kMiB, stream));
    CHECK(cuMemFreeAsync(address, stream));
  }
  CUgraph graph = nullptr;
  CHECK(cuStreamEndCapture(captured, &graph));
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CHECK(cuThreadExchangeStreamCaptureMode(&mode));
  EXPECT(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

}  // namespace

int main(int, char** arguments) {
  return play(arguments, {SCENARIO(before_init), SCENARIO(before_any_context), SCENARIO(during_capture)});
}
