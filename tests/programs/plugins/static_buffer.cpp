// Holds memory from its constructor to its destructor. When linked, those run outside the lifetime of any
// preload.
#include "tests/programs/support.h"

namespace {

CUdeviceptr buffer = 0;

[[gnu::constructor]] void take() {
  start_cuda();
  buffer = allocate(2 * kMiB);
}

[[gnu::destructor]] void give_back() {
  CHECK(cuMemFree(buffer));
  allocate_and_free(1);
}

}  // namespace

extern "C" CUdeviceptr static_buffer() { return buffer; }
