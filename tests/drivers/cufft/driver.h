// cuFFT's way to the driver: it opens libcuda, takes cuGetProcAddress with dlsym, and asks that for the rest.
#pragma once

#include <cuda.h>
#include <cufft.h>
#include <dlfcn.h>

#include "tests/drivers/common/export.h"

namespace sim {

class Driver {
 public:
  // Makes the primary context of the first device current if the thread has none.
  void ensure_context() const {
    CUcontext context = nullptr;
    require(get_current_(&context) == CUDA_SUCCESS, CUFFT_INTERNAL_ERROR);
    if (context != nullptr) return;
    require(retain_(&context, 0) == CUDA_SUCCESS && set_current_(context) == CUDA_SUCCESS,
            CUFFT_INTERNAL_ERROR);
  }

  CUdeviceptr allocate(size_t bytes, cufftResult if_refused) const {
    CUdeviceptr address = 0;
    require(allocate_(&address, bytes) == CUDA_SUCCESS, if_refused);
    return address;
  }

  void free(CUdeviceptr& address) const {
    if (address != 0) free_(address);
    address = 0;
  }

 private:
  using Lookup = decltype(&cuGetProcAddress_v2);

  template <class Function>
  static Function find(Lookup lookup, const char* name) {
    void* function = nullptr;
    if (lookup != nullptr) lookup(name, &function, 12000, CU_GET_PROC_ADDRESS_DEFAULT, nullptr);
    require(function != nullptr, CUFFT_INTERNAL_ERROR);
    return reinterpret_cast<Function>(function);
  }

  static Lookup open_and_initialise() {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    require(library != nullptr, CUFFT_INTERNAL_ERROR);
    const auto lookup =
        find<Lookup>(reinterpret_cast<Lookup>(dlsym(library, "cuGetProcAddress_v2")), "cuGetProcAddress");
    require(find<decltype(&cuInit)>(lookup, "cuInit")(0) == CUDA_SUCCESS, CUFFT_INTERNAL_ERROR);
    return lookup;
  }

  Lookup lookup_ = open_and_initialise();
  decltype(&cuCtxGetCurrent) get_current_ = find<decltype(get_current_)>(lookup_, "cuCtxGetCurrent");
  decltype(&cuCtxSetCurrent) set_current_ = find<decltype(set_current_)>(lookup_, "cuCtxSetCurrent");
  decltype(&cuDevicePrimaryCtxRetain) retain_ = find<decltype(retain_)>(lookup_, "cuDevicePrimaryCtxRetain");
  decltype(&cuMemAlloc) allocate_ = find<decltype(allocate_)>(lookup_, "cuMemAlloc");
  decltype(&cuMemFree) free_ = find<decltype(free_)>(lookup_, "cuMemFree");
};

}  // namespace sim
