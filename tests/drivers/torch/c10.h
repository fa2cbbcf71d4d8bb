// The part of PyTorch's libc10 that its CUDA allocator reports to.
#pragma once

#include <cstddef>
#include <cstdint>

namespace c10 {

enum class DeviceType : int8_t { CPU, CUDA };

struct Device {
  DeviceType type;
  int8_t index;
};

// `bytes` is negative for a free.
void reportMemoryUsageToProfiler(void* address, int64_t bytes, size_t allocated, size_t reserved,
                                 Device device);
void reportOutOfMemoryToProfiler(int64_t bytes, size_t allocated, size_t reserved, Device device);

}  // namespace c10
