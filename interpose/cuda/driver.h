// The CUDA driver, and the questions that vramtrace itself asks it. None initialises anything or waits.
//
// From CUDA 12.9 the driver writes each call that fails to its error log, which programs quote in their own
// errors. So ask only what is known to succeed. Failures before cuInit and after shutdown are not logged.
#pragma once

// Declares every signature version under its exported name.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>

#include "interpose/device/device.h"
#include "interpose/loader/query.h"

namespace vramtrace::interpose::cuda {

using device::Device;

// The most devices that are traced.
constexpr size_t kMaxDevices = 64;

bool is_in_use();
extern const device::Backend kBackend;

// After a kernel's fault, every call that needs its context fails, until a context is made anew.
inline constinit std::atomic<bool> has_faulted{false};

inline void note_error(int result) {
  switch (result) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK: has_faulted = true; break;
    default: break;
  }
}

inline constexpr Api kCuda{.library = "libcuda.so",
                           .not_initialised = CUDA_ERROR_NOT_INITIALIZED,
                           .out_of_memory = CUDA_ERROR_OUT_OF_MEMORY,
                           .outcome =
                               [](int result) {
                                 note_error(result);
                                 return result == CUDA_ERROR_OUT_OF_MEMORY ? trace::Outcome::OutOfMemory
                                                                           : trace::Outcome::Error;
                               },
                           .is_in_use = is_in_use,
                           .backend = &kBackend};

// A query that is not made once a fault is known.
template <class Function>
struct ContextQuery : Query<Function> {
  using Query<Function>::Query;

  bool operator()(auto... arguments) {
    if (has_faulted.load(std::memory_order_relaxed)) return false;
    const CUresult result = this->status(arguments...);
    note_error(result);
    return result == CUDA_SUCCESS;
  }
};

#define VRAMTRACE_CONTEXT_QUERY(name) \
  inline constinit ContextQuery<decltype(::name)> name { kCuda, #name }

namespace ask {
VRAMTRACE_QUERY(kCuda, cuCtxFromGreenCtx);
VRAMTRACE_QUERY(kCuda, cuCtxGetCurrent);
VRAMTRACE_QUERY(kCuda, cuCtxGetDevice);
VRAMTRACE_QUERY(kCuda, cuCtxPopCurrent_v2);
VRAMTRACE_QUERY(kCuda, cuCtxPushCurrent_v2);
VRAMTRACE_QUERY(kCuda, cuDeviceGetCount);
VRAMTRACE_QUERY(kCuda, cuDeviceGetGraphMemAttribute);
VRAMTRACE_QUERY(kCuda, cuDeviceGetMemPool);
VRAMTRACE_QUERY(kCuda, cuDeviceGetName);
VRAMTRACE_QUERY(kCuda, cuDeviceGetUuid_v2);
VRAMTRACE_QUERY(kCuda, cuDevicePrimaryCtxGetState);
VRAMTRACE_QUERY(kCuda, cuDevicePrimaryCtxRelease_v2);
VRAMTRACE_QUERY(kCuda, cuDevicePrimaryCtxRetain);
VRAMTRACE_QUERY(kCuda, cuDeviceTotalMem_v2);
VRAMTRACE_QUERY(kCuda, cuDriverGetVersion);
VRAMTRACE_CONTEXT_QUERY(cuFuncGetAttribute);
VRAMTRACE_CONTEXT_QUERY(cuFuncGetName);
VRAMTRACE_CONTEXT_QUERY(cuFuncGetParamInfo);
VRAMTRACE_QUERY(kCuda, cuKernelGetAttribute);
VRAMTRACE_CONTEXT_QUERY(cuKernelGetParamInfo);
VRAMTRACE_QUERY(kCuda, cuKernelGetName);
VRAMTRACE_QUERY(kCuda, cuLibraryGetKernelCount);
VRAMTRACE_CONTEXT_QUERY(cuMemGetAddressRange_v2);
VRAMTRACE_CONTEXT_QUERY(cuMemGetInfo_v2);
VRAMTRACE_QUERY(kCuda, cuMemPoolGetAttribute);
VRAMTRACE_CONTEXT_QUERY(cuPointerGetAttributes);
VRAMTRACE_CONTEXT_QUERY(cuStreamGetCtx);
VRAMTRACE_CONTEXT_QUERY(cuStreamIsCapturing);
VRAMTRACE_QUERY(kCuda, cuThreadExchangeStreamCaptureMode);
// These came with CUDA 13.2, whose headers the build does not need.
inline constinit ContextQuery<CUresult(CUfunction, size_t*)> cuFuncGetParamCount{kCuda,
                                                                                 "cuFuncGetParamCount"};
inline constinit ContextQuery<CUresult(CUkernel, size_t*)> cuKernelGetParamCount{kCuda,
                                                                                 "cuKernelGetParamCount"};
}  // namespace ask

inline bool is_in_use() {
  CUcontext context = nullptr;
  return ask::cuCtxGetCurrent(&context);
}

// May be a green context, or one that was destroyed.
inline CUcontext current_handle() {
  CUcontext context = nullptr;
  return ask::cuCtxGetCurrent(&context) ? context : nullptr;
}

// Runs the queries with that context current, or with the thread's own if it is null.
template <class Queries>
void in_context(CUcontext context, Queries&& queries) {
  const bool pushed = context != nullptr && ask::cuCtxPushCurrent_v2(context);
  queries();
  if (pushed) ask::cuCtxPopCurrent_v2(&context);
}

// Such a handle means a stream of the current context.
inline bool is_default_stream(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

}  // namespace vramtrace::interpose::cuda

#define VRAMTRACE_CUDA(name, handler) VRAMTRACE_HOOK(kCuda, name, handler)
#define VRAMTRACE_CUDA_AND_PTSZ(name, handler) \
  VRAMTRACE_CUDA(name, handler);               \
  VRAMTRACE_CUDA(name##_ptsz, handler)
#define VRAMTRACE_HOT_CUDA_AND_PTSZ(name, handler) \
  VRAMTRACE_HOT_HOOK(kCuda, name, handler);        \
  VRAMTRACE_HOT_HOOK(kCuda, name##_ptsz, handler)
#define VRAMTRACE_FAST_PATH_CUDA_AND_PTSZ(name, handler, handle_of) \
  VRAMTRACE_FAST_PATH_HOOK(kCuda, name, name, handler, handle_of);  \
  VRAMTRACE_FAST_PATH_HOOK(kCuda, name##_ptsz, name, handler, handle_of)
