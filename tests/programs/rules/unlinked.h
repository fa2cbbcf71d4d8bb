// For programs that are not linked with -lcuda.
#pragma once

#include "tests/programs/support.h"

inline void* open_and_start_driver() {
  void* driver = load("libcuda.so.1");
  CUcontext context = nullptr;
  CHECK(FIND(driver, cuInit)(0));
  CHECK(FIND(driver, cuDevicePrimaryCtxRetain)(&context, 0));
  CHECK(FIND(driver, cuCtxSetCurrent)(context));
  return driver;
}

inline void allocate_through(void* function) {
  CUdeviceptr address = 0;
  EXPECT(function != nullptr);
  CHECK(reinterpret_cast<decltype(&cuMemAlloc_v2)>(function)(&address, kMiB));
}

inline void allocate_in_extension(int flags) {
  find<void()>(load("libextension.so", flags), "extension_allocate")();
}
