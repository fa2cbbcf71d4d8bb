// What every program that links the driver starts with.
#pragma once

#include <cuda.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call) exit_on_error((call), #call)

inline void exit_on_error(int result, const char* call) {
  if (result == 0) return;
  std::fprintf(stderr, "%s failed with error %d\n", call, result);
  std::exit(1);
}

inline CUdevice use_first_device() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  return device;
}

inline CUfunction load_kernel(const char* ptx, const char* name) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CHECK(cuModuleLoadData(&module, ptx));
  CHECK(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}
