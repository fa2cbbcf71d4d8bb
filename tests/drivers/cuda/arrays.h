#pragma once

#include "tests/drivers/cuda/driver.h"

namespace sim {

struct Array : Object {
  Array(CUdevice device, uint64_t bytes) : memory(device, bytes) {}
  Holding memory;
};

}  // namespace sim
