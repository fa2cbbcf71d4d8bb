// What the driver can tell about a kernel. A launch takes a function, or a kernel that belongs to no context,
// under the same type.
#pragma once

#include <cstdint>
#include <vector>

#include "interpose/cuda/devices.h"

namespace vramtrace::interpose::cuda {

struct KernelFacts {
  trace::StringId name = 0;
  uint64_t local_bytes = 0;
  std::vector<size_t> parameter_bytes;
};

// Remembered until code is unloaded.
KernelFacts facts_about(CUfunction function, const Device* device);

}  // namespace vramtrace::interpose::cuda
