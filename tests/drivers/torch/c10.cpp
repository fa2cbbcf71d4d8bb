// Stands for torch.profiler: it prints every report that reaches it.
#include "tests/drivers/torch/c10.h"

#include <unistd.h>

#include <cstdio>

namespace c10 {
namespace {

void print(const char* what, int64_t bytes, size_t allocated, size_t reserved, Device device) {
  dprintf(STDOUT_FILENO, "%s %ld %zu %zu %s:%d\n", what, bytes, allocated, reserved,
          device.type == DeviceType::CUDA ? "cuda" : "cpu", device.index);
}

}  // namespace

void reportMemoryUsageToProfiler(void* address, int64_t bytes, size_t allocated, size_t reserved,
                                 Device device) {
  print(address != nullptr ? "usage" : "null", bytes, allocated, reserved, device);
}

void reportOutOfMemoryToProfiler(int64_t bytes, size_t allocated, size_t reserved, Device device) {
  print("failure", bytes, allocated, reserved, device);
}

}  // namespace c10
