// Starts the driver, makes a context and uses a pool: three steps that each reserve much address space.
#include "driver.h"

int main() {
  use_first_device();
  CUdeviceptr address = 0;
  CHECK(cuMemAllocAsync(&address, 1 << 20, nullptr));
  std::puts("started");
}
