// One rank for merge.py. `rank EVENTS DEVICE` makes that many allocations and frees, from 64 stacks.
#include <array>

#include "tests/programs/support.h"

namespace {

[[gnu::noinline]] CUdeviceptr allocate_at_depth(size_t depth, size_t bytes) {
  const volatile CUdeviceptr address = depth == 0 ? allocate(bytes) : allocate_at_depth(depth - 1, bytes);
  return address;
}

}  // namespace

int main(int count, char** arguments) {
  EXPECT(count == 3);
  const size_t events = std::strtoul(arguments[1], nullptr, 10);
  start_cuda(std::atoi(arguments[2]));
  std::array<CUdeviceptr, 61> live{};
  for (size_t turn = 0; turn < events / 2; ++turn) {
    CUdeviceptr& slot = live[turn % live.size()];
    if (slot != 0) CHECK(cuMemFree(slot));
    // The simulated driver is as slow as a real one to take new pages, so few allocations do.
    slot = allocate_at_depth(turn % 64, turn % 256 == 0 ? (2 + turn % 7) * kMiB : 512 * (1 + turn % 13));
  }
  for (const CUdeviceptr address : live) {
    if (address != 0) CHECK(cuMemFree(address));
  }
}
